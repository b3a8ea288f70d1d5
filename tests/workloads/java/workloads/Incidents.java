package workloads;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.math.MathContext;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.zip.GZIPOutputStream;

/**
 * Usage: Incidents SEED. A light server with an hour of ordinary life: requests at random times, a
 * load that wanders, and two jobs on timers. Three incidents come in an order and at times that the
 * seed picks. After each it prints "incident FROM TO FUNCTION", in Unix seconds.
 */
public final class Incidents {
  private static final int HOUR = 3600;
  private static final double REQUESTS_A_SECOND = 15;
  private static final Pattern QUERY = Pattern.compile("(\\w+\\s?){1,8}");
  private static final List<String> PRODUCTS = new ArrayList<>();

  private static volatile double cacheMisses = 0.1;
  private static volatile boolean badQueries;
  private static volatile int sink;

  public static void main(String[] args) throws Exception {
    Random random = new Random(Long.parseLong(args[0]));
    for (int i = 0; i < 3000; i++) PRODUCTS.add("item " + Long.toString(random.nextLong(), 36));
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/search", exchange -> reply(exchange, search()));
    server.createContext("/cart", exchange -> reply(exchange, cart()));
    server.createContext("/login", exchange -> reply(exchange, login()));
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.start();
    String site = "http://127.0.0.1:" + server.getAddress().getPort();
    for (int i = 0; i < 3000; i++) visit(site, random);

    ScheduledExecutorService jobs = Executors.newScheduledThreadPool(2);
    jobs.scheduleAtFixedRate(() -> sortProducts(20), 0, 15, TimeUnit.SECONDS);
    jobs.scheduleAtFixedRate(Incidents::rebuildIndex, 0, 5, TimeUnit.MINUTES);
    Random visitors = new Random(random.nextLong());
    new Thread(() -> browse(site, visitors), "visitors").start();
    Thread.sleep(30_000);
    System.out.println("ready");
    plant(random);
    System.exit(0);
  }

  /** One in each third of the hour. */
  private static void plant(Random random) throws Exception {
    long start = now();
    List<Integer> kinds = new ArrayList<>();
    Collections.addAll(kinds, 0, 1, 2);
    Collections.shuffle(kinds, random);
    for (int third = 0; third < 3; third++) {
      sleepUntil(start + third * HOUR / 3 + 180 + random.nextInt(360));
      long from = now();
      String function;
      if (kinds.get(third) == 0) {
        function = "exportCatalog";
        while (now() < from + 25) exportCatalog();
      } else if (kinds.get(third) == 1) {
        function = "checkQuery";
        badQueries = true;
        sleepUntil(from + 180);
        badQueries = false;
      } else {
        function = "loadPrice";
        cacheMisses = 0.7;
        sleepUntil(from + 540);
        cacheMisses = 0.1;
      }
      System.out.println("incident " + from + " " + now() + " workloads.Incidents." + function);
    }
    sleepUntil(start + HOUR);
  }

  /** The load strays by about a fifth, and takes a few minutes to come back. */
  private static void browse(String site, Random random) {
    double stray = 0;
    try {
      for (long next = System.nanoTime(); ; ) {
        double gap = -Math.log(1 - random.nextDouble()) / (REQUESTS_A_SECOND * Math.exp(stray));
        stray += -stray * gap / 180 + 0.15 * Math.sqrt(2 * gap / 180) * random.nextGaussian();
        next += (long) (gap * 1e9);
        TimeUnit.NANOSECONDS.sleep(next - System.nanoTime());
        visit(site, random);
      }
    } catch (IOException | InterruptedException e) {
      e.printStackTrace();
      System.exit(1);
    }
  }

  private static void visit(String site, Random random) throws IOException {
    int pick = random.nextInt(10);
    URL url = URI.create(site + (pick < 5 ? "/search" : pick < 9 ? "/cart" : "/login")).toURL();
    try (InputStream in = url.openStream()) {
      byte[] buffer = new byte[4096];
      while (in.read(buffer) >= 0) sink++;
    }
  }

  private static void reply(HttpExchange exchange, String text) throws IOException {
    byte[] body = text.getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(200, body.length);
    try (OutputStream out = exchange.getResponseBody()) {
      out.write(body);
    }
  }

  private static String search() {
    String word = Integer.toString(ThreadLocalRandom.current().nextInt(36, 1296), 36);
    checkQuery(badQueries ? "averylongproductcode!" : word);
    StringBuilder page = new StringBuilder("found:");
    for (String product : PRODUCTS) {
      if (product.toUpperCase().contains(word.toUpperCase())) page.append(render(product));
    }
    return page.toString();
  }

  private static void checkQuery(String query) {
    if (QUERY.matcher(query).matches()) sink++;
  }

  private static String render(String product) {
    return String.format("<li>%s %08x</li>%n", product, product.hashCode());
  }

  private static String cart() {
    BigDecimal sum = BigDecimal.ONE;
    for (int item = 0; item < 10; item++) {
      boolean missed = ThreadLocalRandom.current().nextDouble() < cacheMisses;
      sum = sum.add(missed ? loadPrice(item) : BigDecimal.TEN);
    }
    return render(sum.toPlainString());
  }

  private static BigDecimal loadPrice(int item) {
    BigDecimal price = BigDecimal.valueOf(item + 1);
    BigDecimal rate = new BigDecimal("1.0000731");
    for (int day = 0; day < 4500; day++) price = price.multiply(rate, MathContext.DECIMAL128);
    return price;
  }

  private static String login() throws IOException {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-512");
      byte[] hash = new byte[64];
      for (int round = 0; round < 5000; round++) hash = digest.digest(hash);
      return "session " + hash[0];
    } catch (java.security.NoSuchAlgorithmException e) {
      throw new IOException(e);
    }
  }

  private static void sortProducts(int times) {
    for (int i = 0; i < times; i++) {
      List<String> copy = new ArrayList<>(PRODUCTS);
      Collections.sort(copy);
      sink += copy.get(0).length();
    }
  }

  private static void rebuildIndex() {
    sortProducts(3000);
  }

  /** About a third of a core. */
  private static void exportCatalog() throws IOException, InterruptedException {
    long start = System.nanoTime();
    try (OutputStream out = new GZIPOutputStream(new ByteArrayOutputStream())) {
      for (String product : PRODUCTS) out.write(product.getBytes(StandardCharsets.UTF_8));
    }
    TimeUnit.NANOSECONDS.sleep(2 * (System.nanoTime() - start));
  }

  private static long now() {
    return System.currentTimeMillis() / 1000;
  }

  private static void sleepUntil(long second) throws InterruptedException {
    Thread.sleep(Math.max(0, second * 1000 - System.currentTimeMillis()));
  }
}
