package workloads;

import com.sun.net.httpserver.HttpServer;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** The handler that every test server runs, and the JDK's own server. */
public final class WebShop {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  public static final int WORKERS = Integer.getInteger("workers", 2);
  static volatile long sink;

  /** Every reply ends in a full stop. */
  public static byte[] handle(String path) {
    if (path.startsWith("/orders")) orders();
    if (path.startsWith("/cart")) cart();
    if (path.startsWith("/slow")) slow();
    if (path.startsWith("/turns")) takeTurns();
    Troubles.handle(path);
    byte[] reply = new byte[path.startsWith("/large") ? 3_000_000 : 10];
    Arrays.fill(reply, (byte) 'x');
    reply[reply.length - 1] = '.';
    return reply;
  }

  private static void orders() {
    work(6_000_000);
  }

  private static void cart() {
    work(2_000_000);
  }

  static void work(long nanos) {
    if (THREADS.getCurrentThreadCpuTime() < 0) { // A virtual thread has no clock of its own.
      spin((int) (nanos / 4));
      return;
    }
    for (long end = THREADS.getCurrentThreadCpuTime() + nanos;
        THREADS.getCurrentThreadCpuTime() < end; ) {
      spin(5_000);
    }
  }

  private static void spin(int rounds) {
    for (int i = 0; i < rounds; i++) sink += i;
  }

  static void slow() {
    for (long end = System.nanoTime() + 20_000_000, left; (left = end - System.nanoTime()) > 0; ) {
      LockSupport.parkNanos(left);
    }
  }

  private static void takeTurns() {
    for (int i = 0; i < 5; i++) {
      spin(100_000);
      LockSupport.parkNanos(1_000_000);
    }
  }

  public static void announce(int port) {
    System.out.println("port " + port + "\nready");
  }

  public static void main(String[] arguments) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.setExecutor(
        arguments.length == 0
            ? Executors.newFixedThreadPool(WORKERS)
            : (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null));
    server.createContext(
        "/",
        exchange -> {
          byte[] reply = handle(exchange.getRequestURI().getPath());
          exchange.sendResponseHeaders(200, reply.length > 100 ? 0 : reply.length);
          try (OutputStream out = exchange.getResponseBody()) {
            out.write(reply);
          }
        });
    server.start();
    announce(server.getAddress().getPort());
  }
}
