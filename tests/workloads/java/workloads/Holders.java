package workloads;

import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Usage: workloads.Holders monitor|reentrant|deadlock|turns. See the README. */
public final class Holders {
  private static final int THREADS = 5;
  private static final Object MONITOR = new Object();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final AtomicInteger WAITING = new AtomicInteger();
  private static final long[] WAITED_FOR = new long[THREADS];

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("deadlock")) {
      deadlock();
      return;
    }
    System.out.println("ready");
    if (arguments[0].equals("turns")) wakeEachOther();
    new Scanner(System.in).nextLine();
    long end = System.nanoTime() + 1_500_000_000L;
    Thread[] threads = new Thread[THREADS];
    for (int i = 0; i < THREADS; i++) {
      int own = i;
      Runnable work = () -> {
        while (System.nanoTime() < end) takeTurn(own, arguments[0].equals("monitor"));
      };
      threads[i] = new Thread(work, "holder-" + i);
      threads[i].start();
    }
    while (System.nanoTime() < end) nap();
    for (Thread thread : threads) thread.join();
    for (long waited : WAITED_FOR) System.out.println(waited);
    System.out.println("done");
    Thread.sleep(Long.MAX_VALUE);
  }

  private static void wakeEachOther() {
    Semaphore there = new Semaphore(0);
    Semaphore back = new Semaphore(1);
    new Thread(() -> passOn(there, back)).start();
    passOn(back, there);
  }

  private static void passOn(Semaphore from, Semaphore to) {
    while (true) {
      from.acquireUninterruptibly();
      to.release();
    }
  }

  private static void nap() throws InterruptedException {
    Thread.sleep(15);
  }

  private static void takeTurn(int own, boolean onMonitor) {
    WAITING.incrementAndGet();
    if (onMonitor) {
      synchronized (MONITOR) {
        hold(own);
      }
    } else {
      LOCK.lock();
      try {
        hold(own);
      } finally {
        LOCK.unlock();
      }
    }
    LockSupport.parkNanos(300_000);
  }

  private static void hold(int own) {
    WAITING.decrementAndGet();
    for (int slice = 0; slice < (own == 0 ? 16 : 4); slice++) {
      long start = System.nanoTime();
      LockSupport.parkNanos(500_000);
      WAITED_FOR[own] += (System.nanoTime() - start) * WAITING.get();
    }
  }

  private static void deadlock() throws InterruptedException {
    CountDownLatch holding = new CountDownLatch(2);
    Thread first = new Thread(() -> monitorThenLock(holding), "first");
    Thread second = new Thread(() -> lockThenMonitor(holding), "second");
    first.start();
    second.start();
    while (!LOCK.hasQueuedThreads() || second.getState() != Thread.State.BLOCKED) nap();
    System.out.println("ready");
  }

  private static void monitorThenLock(CountDownLatch holding) {
    synchronized (MONITOR) {
      meet(holding);
      LOCK.lock();
    }
  }

  private static void lockThenMonitor(CountDownLatch holding) {
    LOCK.lock();
    meet(holding);
    synchronized (MONITOR) {
      WAITING.set(0);
    }
  }

  private static void meet(CountDownLatch holding) {
    holding.countDown();
    while (holding.getCount() > 0) Thread.yield();
  }
}
