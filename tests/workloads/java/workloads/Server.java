package workloads;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.concurrent.Executors;

/** The JDK's HTTP server, which answers from Database, and its one client. */
final class Server implements Workload {
  private final Database database = new Database();
  private final byte[] buffer = new byte[256];
  private final URL url;

  Server() throws IOException, SQLException {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
    server.createContext("/orders", this::serve);
    server.setExecutor(Executors.newFixedThreadPool(8));
    server.start();
    url = URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/orders").toURL();
  }

  private void serve(HttpExchange exchange) throws IOException {
    try {
      database.step();
    } catch (SQLException e) {
      throw new IOException(e);
    }
    byte[] reply = String.format("{\"total\": %d}", Planted.sink).getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(200, reply.length);
    exchange.getResponseBody().write(reply);
    exchange.close();
  }

  @Override
  public void step() throws IOException {
    try (InputStream reply = url.openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
      while (reply.read(buffer) > 0) {}
    }
  }
}
