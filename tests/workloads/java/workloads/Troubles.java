package workloads;

import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;

/** Routes of WebShop, each with a planted reason to be slow. */
final class Troubles {
  private static final AtomicInteger MEMBERS = new AtomicInteger();
  private static final ExecutorService POOL = Executors.newFixedThreadPool(
      2, task -> new Thread(task, "member-" + MEMBERS.incrementAndGet()));
  private static final Semaphore CONNECTIONS = new Semaphore(2, true);
  private static final ReentrantLock STOCK = new ReentrantLock(true);
  private static final AtomicBoolean HAS_HOLDER = new AtomicBoolean();

  static void handle(String path) {
    try {
      if (path.equals("/pooled/price")) POOL.submit(() -> inPool(true)).get();
      if (path.equals("/pooled/tax")) CompletableFuture.runAsync(() -> inPool(false), POOL).join();
      if (path.equals("/pooled/audited")) priceWithAudit();
      if (path.equals("/chain")) waitForPoolThatWaitsForLock();
      if (path.equals("/borrow")) borrow();
      if (path.startsWith("/peer/")) askPeer(Integer.parseInt(path.substring("/peer/".length())));
      if (path.equals("/late")) sumWithoutPolls(300_000_000);
      if (path.equals("/warm")) for (int i = 0; i < 2_000; i++) sumWithoutPolls(10_000);
      if (path.equals("/dump")) dump();
      if (path.equals("/pinned")) holdMonitor();
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  private static void inPool(boolean isPrice) {
    if (isPrice) price();
    else tax();
  }

  private static void price() {
    WebShop.work(6_000_000);
  }

  private static void tax() {
    WebShop.work(2_000_000);
  }

  /** Nobody waits for the audits, which come just before in the queue. */
  private static void priceWithAudit() throws Exception {
    POOL.execute(Troubles::audit);
    POOL.submit(Troubles::audit);
    POOL.submit(Troubles::price).get();
  }

  private static void audit() {
    WebShop.work(3_000_000);
  }

  private static void waitForPoolThatWaitsForLock() throws Exception {
    if (!HAS_HOLDER.getAndSet(true)) {
      repeat("holder", () -> locked(Troubles::restock));
      repeat("bystander", () -> WebShop.work(1_000_000));
    }
    POOL.submit(() -> locked(() -> {})).get();
  }

  private static void repeat(String name, Runnable work) {
    new Thread(() -> { while (true) work.run(); }, name).start();
  }

  private static void locked(Runnable work) {
    STOCK.lock();
    try {
      work.run();
    } finally {
      STOCK.unlock();
    }
  }

  private static void restock() {
    WebShop.work(40_000_000);
    WebShop.slow();
  }

  private static void borrow() throws InterruptedException {
    CONNECTIONS.acquire();
    try {
      runQuery();
    } finally {
      CONNECTIONS.release();
    }
  }

  private static void runQuery() {
    WebShop.slow();
  }

  private static void askPeer(int port) throws Exception {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      socket.setSoTimeout(60_000);
      String request = "GET /slow HTTP/1.1\r\nHost: peer\r\n\r\n";
      socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
      InputStream in = socket.getInputStream();
      byte[] reply = new byte[1024];
      int size = in.read(reply);
      while (size > 0 && reply[size - 1] != '.') size = in.read(reply);
    }
  }

  /** The serial collector has C2 leave the polls out of a counted loop. */
  private static void sumWithoutPolls(int rounds) {
    long sum = WebShop.sink;
    for (int i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7) + i;
    WebShop.sink = sum;
  }

  private static void dump() {
    WebShop.slow();
    Thread.getAllStackTraces();
  }

  private static void holdMonitor() {
    Object own = new Object();
    synchronized (own) {
      runQuery();
    }
    WebShop.sink += System.identityHashCode(own);
  }
}
