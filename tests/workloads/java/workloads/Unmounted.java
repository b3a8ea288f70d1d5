package workloads;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Usage: workloads.Unmounted CASE [THREADS]. Virtual threads that wait: see the README. */
public final class Unmounted {
  private static final AtomicLong AT_OFTEN = new AtomicLong();
  private static final AtomicLong AT_SELDOM = new AtomicLong();
  private static final ReentrantLock LOCK = new ReentrantLock(true);
  private static final Object MONITOR = new Object();
  private static volatile Object garbage;
  private static volatile long rounds;

  private interface Work {
    void run() throws Exception;
  }

  public static void main(String[] arguments) throws Exception {
    int threads = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 200;
    Executor executor =
        (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    Scanner orders = new Scanner(System.in);
    switch (arguments[0]) {
      case "once":
        System.out.println("ready");
        orders.nextLine();
        CountDownLatch done = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++) {
          named("sleeper-" + i, () -> {
            sleepOnce();
            done.countDown();
          });
        }
        done.await();
        System.out.println("done");
        break;
      case "sites":
        for (int i = 0; i < threads; i++) executor.execute(forEver(Unmounted::sleepAtBothSites));
        new Thread(unchecked(Unmounted::collectOften), "collecting").start();
        break;
      case "crowd":
        CountDownLatch started = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++) {
          boolean isSeldom = i % 4 == 0;
          executor.execute(unchecked(() -> {
            started.countDown();
            if (isSeldom) seldom(Integer.MAX_VALUE);
            else often(Integer.MAX_VALUE);
          }));
        }
        started.await();
        if (arguments.length > 2) named("yielding", () -> { for (; ; rounds++) Thread.yield(); });
        break;
      case "paused":
        for (int i = 0; i < threads; i++) executor.execute(forEver(() -> often(Integer.MAX_VALUE)));
        new Thread(forEver(Unmounted::collectInABurst), "collecting").start();
        break;
      case "locks":
        for (int i = 0; i < 5; i++) named("locker-" + i, () -> { while (true) takeLock(); });
        break;
      case "monitors":
        for (int i = 0; i < 5; i++) executor.execute(forEver(Unmounted::holdMonitor));
        break;
      case "thinned":
        leaveOneInAHundred(executor, threads);
        break;
      case "stuck":
        named("owner", () -> {
          synchronized (MONITOR) {
            named("blocked", Unmounted::enterMonitor);
            often(Integer.MAX_VALUE);
          }
        });
        break;
      case "initialiser":
        named("initialising", () -> garbage = new SlowToInitialise());
        break;
      case "socket":
        readFromSlowPeer();
        break;
      default:
        throw new IllegalArgumentException("no case " + arguments[0]);
    }
    System.out.println("ready");
    while (orders.hasNextLine()) {
      System.out.println(orders.nextLine() + " " + AT_OFTEN + " " + AT_SELDOM + " " + rounds);
    }
  }

  private static Runnable unchecked(Work work) {
    return () -> {
      try {
        work.run();
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    };
  }

  private static Runnable forEver(Work work) {
    return unchecked(() -> { while (true) work.run(); });
  }

  private static void named(String name, Work work) throws Exception {
    Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
    Object factory = Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
    Thread thread = ((ThreadFactory) factory).newThread(unchecked(work));
    thread.setName(name);
    thread.start();
  }

  private static void sleepOnce() throws InterruptedException {
    Thread.sleep(5_000);
  }

  private static void sleepAtBothSites() throws InterruptedException {
    int third = 5 + (int) (Math.random() * 10);
    long start = System.nanoTime();
    often(3 * third);
    long middle = System.nanoTime();
    seldom(third);
    AT_OFTEN.addAndGet(middle - start);
    AT_SELDOM.addAndGet(System.nanoTime() - middle);
  }

  private static void often(int milliseconds) throws InterruptedException {
    Thread.sleep(milliseconds);
  }

  private static void seldom(int milliseconds) throws InterruptedException {
    descend(3, milliseconds);
  }

  private static void descend(int depth, int milliseconds) throws InterruptedException {
    if (depth > 1) descend(depth - 1, milliseconds);
    else Thread.sleep(milliseconds);
  }

  private static void collectOften() throws InterruptedException {
    while (true) {
      for (int i = 0; i < 2_000; i++) garbage = new byte[1_000];
      Thread.sleep(10);
    }
  }

  private static void collectInABurst() throws InterruptedException {
    for (long end = System.nanoTime() + 250_000_000; System.nanoTime() < end; ) System.gc();
    Thread.sleep(80);
  }

  private static void takeLock() throws InterruptedException {
    LOCK.lock();
    try {
      often(30);
    } finally {
      LOCK.unlock();
    }
  }

  private static void leaveOneInAHundred(Executor executor, int threads) throws Exception {
    CountDownLatch started = new CountDownLatch(threads);
    CountDownLatch left = new CountDownLatch(threads);
    for (int i = 0; i < threads; i++) {
      boolean stays = i % 100 == 0;
      executor.execute(unchecked(() -> {
        started.countDown();
        started.await();
        left.countDown();
        if (stays) often(Integer.MAX_VALUE);
      }));
    }
    left.await();
  }

  private static void holdMonitor() throws InterruptedException {
    synchronized (MONITOR) {
      often(30);
    }
    often(1);
  }

  private static void enterMonitor() {
    synchronized (MONITOR) {
      rounds++;
    }
  }

  private static final class SlowToInitialise {
    static {
      unchecked(() -> often(Integer.MAX_VALUE)).run();
    }
  }

  private static void readFromSlowPeer() throws Exception {
    ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    System.out.println("port " + listener.getLocalPort());
    Socket own = new Socket(listener.getInetAddress(), listener.getLocalPort());
    Socket peer = listener.accept();
    Work send = () -> {
      peer.getOutputStream().write(1);
      Thread.sleep(50);
    };
    new Thread(forEver(send), "peer").start();
    named("reader", () -> { while (true) readByte(own); });
  }

  private static void readByte(Socket socket) throws IOException {
    rounds += socket.getInputStream().read();
  }
}
