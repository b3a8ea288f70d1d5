import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.Random;

/**
 * Clients for tools/servers, until they are killed. The arguments are the server's name, and
 * "planted" or "plain": only the first reaches the planted method.
 */
public final class Load {
  private static final Random RANDOM = new Random(1);
  private static final String DATABASE = "jdbc:h2:tcp://127.0.0.1:9092/mem:shop;DB_CLOSE_DELAY=-1";
  private static boolean isPlanted;

  public static void main(String[] arguments) throws Exception {
    isPlanted = arguments[1].equals("planted");
    if (arguments[0].equals("h2")) fillDatabase();
    if (arguments[0].equals("opensearch")) {
      ask(9200, "PUT", "/_ingest/pipeline/coupons", "{\"processors\": [{\"coupon\": {}}]}");
      indexOrders();
    }
    for (int client = 0; client < 4; client++) new Thread(() -> runClient(arguments[0])).start();
  }

  private static void runClient(String server) {
    try (Statement sql = server.equals("h2") ? connect() : null) {
      while (true) {
        if (server.equals("h2")) useDatabase(sql);
        if (server.equals("tomcat")) visitStore();
        if (server.equals("opensearch")) useIndex();
        Thread.sleep(server.equals("tomcat") ? 2 : 25);
      }
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
  }

  private static void visitStore() throws Exception {
    for (int i = 0; i < 6; i++) ask(8080, "GET", "/products/" + RANDOM.nextInt(1000), null);
    if (isPlanted) ask(8080, "GET", "/orders/" + RANDOM.nextInt(1000), null);
  }

  private static void useIndex() throws Exception {
    indexOrders();
    ask(9200, "POST", "/orders/_search",
        "{\"query\": {\"match\": {\"note\": \"" + words(3) + "\"}},"
            + " \"aggs\": {\"customers\": {\"terms\": {\"field\": \"customer\"}}}}");
  }

  private static void indexOrders() throws Exception {
    StringBuilder bulk = new StringBuilder();
    for (int i = 0; i < 10; i++) {
      bulk.append("{\"index\": {}}\n{\"customer\": " + RANDOM.nextInt(1000));
      bulk.append(", \"note\": \"" + words(60) + "\"}\n");
    }
    ask(9200, "POST", "/orders/_bulk" + (isPlanted ? "?pipeline=coupons" : ""), bulk.toString());
  }

  private static Statement connect() throws Exception {
    return DriverManager.getConnection(DATABASE, "sa", "").createStatement();
  }

  private static void fillDatabase() throws Exception {
    Statement sql = connect();
    sql.execute("CREATE ALIAS IF NOT EXISTS best_coupon FOR 'shop.Discounts.bestCoupon'");
    sql.execute("CREATE TABLE IF NOT EXISTS orders (id INT PRIMARY KEY, customer INT, note VARCHAR)"
        + " AS SELECT x, MOD(x * 7919, 1000), 'none' FROM SYSTEM_RANGE(0, 9999)");
  }

  private static void useDatabase(Statement sql) throws Exception {
    int id = RANDOM.nextInt(10_000);
    sql.execute("UPDATE orders SET note = '" + words(5) + "' WHERE id = " + id);
    sql.execute("SELECT customer, COUNT(*), MAX(note) FROM orders WHERE id <> " + id
        + " GROUP BY customer ORDER BY 3 LIMIT 10");
    if (isPlanted) sql.execute("SELECT best_coupon(customer) FROM orders LIMIT 4 OFFSET " + id % 99);
  }

  private static String words(int count) {
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < count; i++) text.append(" w").append(RANDOM.nextInt(5000));
    return text.toString();
  }

  private static void ask(int port, String method, String path, String body) throws Exception {
    HttpURLConnection http =
        (HttpURLConnection) URI.create("http://127.0.0.1:" + port + path).toURL().openConnection();
    http.setRequestMethod(method);
    if (body != null) {
      http.setRequestProperty("Content-Type", "application/json");
      http.setDoOutput(true);
      http.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
    }
    try (InputStream reply = http.getInputStream()) {
      reply.readAllBytes();
    }
  }
}
