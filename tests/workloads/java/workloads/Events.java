package workloads;

import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;

/** Allocates, leaks, waits and throws on orders from standard input, and says how much. */
public final class Events {
  static final class Ledger {}
  static final class Refusal extends IllegalStateException {
    private static final long serialVersionUID = 1;
  }

  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
  private static final Ledger MONITOR = new Ledger();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final List<Object> KEPT = new ArrayList<>();
  private static final ExecutorService HOLDER = Executors.newSingleThreadExecutor(task -> {
    Thread thread = new Thread(task, "the-thread-that-holds");
    thread.setDaemon(true);
    return thread;
  });
  static volatile Object sink;

  public static void main(String[] args) throws Exception {
    allocatedBytes();
    contend(true, 1);
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      switch (order) {
        case "touch": touch(); continue;
        case "allocate": allocate(); break;
        case "leak": leak(); break;
        case "contend": System.out.println("monitor " + contend(true, 40) + "\nlock " + contend(false, 40)); break;
        case "throw": refuse(3000); divide(200); break;
        case "flood": refuse(1_000_000); break;
        default: throw new IllegalArgumentException(order);
      }
      System.out.println("done " + order);
    }
  }

  /** Gives a sample of every event. */
  static void touch() throws Exception {
    sink = new Error();
    sink = new byte[4 << 20];
    contend(true, 1);
  }

  /** A step of the workload "events". */
  static void mix() throws Exception {
    for (int i = 0; i < 20_000; i++) threeQuarters();
    refuse(500);
    contend(KEPT.size() % 2 == 0, 1);
    KEPT.add(new long[10_000]);
    if (KEPT.size() == 20) KEPT.clear();
  }

  @SuppressWarnings("deprecation")
  static long allocatedBytes() { return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId()); }

  static void allocate() {
    long before = allocatedBytes();
    // In a strict alternation, every TLAB of JDK 8 would end at the same site.
    for (int i = 0, random = 1; i < 8_000_000; i++) {
      random = random * 1664525 + 1013904223;
      if (random < 0) threeQuarters();
      else oneQuarter();
    }
    System.out.println("allocated " + (allocatedBytes() - before));
  }
  static void threeQuarters() { sink = new long[94]; } // 768 bytes, with its header.
  static void oneQuarter() { sink = new byte[240]; }

  static void leak() throws InterruptedException {
    for (int i = 0; i < 100_000; i++) {
      keep();
      for (int j = 0; j < 10; j++) discard();
    }
    sink = null;
    Thread.sleep(300);
    System.gc();
  }
  static void keep() { KEPT.add(new long[126]); }
  static void discard() { sink = new long[126]; }

  /** Returns the nanoseconds waited. Between rounds the holder is an idle pool thread. */
  static long contend(boolean onMonitor, int rounds) throws Exception {
    long waited = 0;
    for (int i = 0; i < rounds; i++) {
      CountDownLatch held = new CountDownLatch(1);
      Future<?> holder = HOLDER.submit(() -> {
        if (onMonitor) {
          synchronized (MONITOR) { return hold(held); }
        }
        LOCK.lock();
        try { return hold(held); } finally { LOCK.unlock(); }
      });
      held.await();
      waited += onMonitor ? waitForMonitor() : waitForLock();
      holder.get();
      Thread.sleep(3);
    }
    return waited;
  }
  static Object hold(CountDownLatch held) throws InterruptedException {
    held.countDown();
    Thread.sleep(20);
    return null;
  }
  static long waitForMonitor() {
    long start = System.nanoTime();
    synchronized (MONITOR) { return System.nanoTime() - start; }
  }
  static long waitForLock() {
    long start = System.nanoTime();
    LOCK.lock();
    try { return System.nanoTime() - start; } finally { LOCK.unlock(); }
  }

  static void refuse(int times) {
    for (int i = 0; i < times; i++) {
      try { throw new Refusal(); } catch (Refusal e) { sink = e; }
    }
  }
  static void divide(int times) {
    for (int i = 0, zero = 0; i < times; i++) {
      try { sink = i / zero; } catch (ArithmeticException e) { sink = e; }
    }
  }
}
