package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Keeps its main thread from a lock in the way that each line of standard input names, and prints
 * for how many nanoseconds. Two threads are stuck from the start.
 */
public final class Locks {
  static final class Ledger {}

  private static final long MILLISECOND = 1_000_000;
  private static final long BRIEFLY = MILLISECOND / 5;
  private static final int ROUNDS = 12;
  private static volatile long releasedAt;
  private static volatile boolean busy;

  private interface Body {
    void run() throws Exception;
  }

  public static void main(String[] args) throws Exception {
    getStuck("early");
    Executors.newSingleThreadExecutor(task -> daemon("idle", task::run, false)).submit(() -> {}).get();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      System.out.println(order + " " + obey(order) + "\ndone " + order);
    }
  }

  private static long obey(String order) throws Exception {
    switch (order) {
      case "touch": return touch();
      case "reentrant": return loseReentrant();
      case "writer": return loseWriter();
      case "stamped": return loseStamped();
      case "spinning": return spinForStamped();
      case "notified": return notified();
      case "signalled": return signalled();
      case "timeout": return timedOut();
      case "stuck": return getStuck("late");
      case "collect": return collect();
      default: throw new IllegalArgumentException(order);
    }
  }

  private static Thread daemon(String name, Body body, boolean starts) {
    Thread thread = new Thread(() -> {
      try {
        body.run();
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    }, name);
    thread.setDaemon(true);
    if (starts) thread.start();
    return thread;
  }

  /** Keeps the JVM paused until the next order comes. */
  private static long collect() throws Exception {
    while (System.in.available() == 0) System.gc();
    return 0;
  }

  private static long touch() throws Exception {
    Object monitor = new Object();
    Thread other;
    synchronized (monitor) {
      other = daemon("toucher", () -> { synchronized (monitor) { busy = false; } }, true);
      Thread.sleep(20);
    }
    other.join();
    return 0;
  }

  static long loseReentrant() throws Exception { return lose(new ReentrantLock()); }

  static long loseWriter() throws Exception {
    return lose(new ReentrantReadWriteLock().writeLock());
  }

  // Before JDK 14 it soon spins for longer than the lock is held, and parks no more.
  static long loseStamped() throws Exception { return lose(new StampedLock().asWriteLock()); }

  /** The holder wakes it again and again by turning into a reader, and never lets go for 20 ms. */
  static long spinForStamped() throws Exception {
    StampedLock lock = new StampedLock();
    long total = 0;
    while (total < 500 * MILLISECOND) {
      long held = lock.writeLock();
      Thread main = Thread.currentThread();
      Thread other = daemon("converter", () -> {
        while (main.getState() != Thread.State.WAITING) LockSupport.parkNanos(BRIEFLY);
        long stamp = held;
        for (int i = 0; i < 80; i++) {
          stamp = lock.tryConvertToWriteLock(lock.tryConvertToReadLock(stamp));
          LockSupport.parkNanos(BRIEFLY);
        }
        lock.unlockWrite(stamp);
      }, true);
      long start = System.nanoTime();
      long stamp = lock.writeLock();
      total += System.nanoTime() - start;
      lock.unlockWrite(stamp);
      other.join();
    }
    return total;
  }

  /** It is woken each time that the lock is released, and finds it taken again. */
  private static long lose(Lock lock) throws Exception {
    busy = true;
    Thread main = Thread.currentThread();
    Thread other = daemon("barger", () -> {
      for (int i = 1; busy; i++) {
        lock.lock();
        LockSupport.parkNanos(BRIEFLY);
        // With a CPU to spare it would nearly always win, so now and then it is woken in vain.
        for (int k = 0; i % 100 == 50 && k < 80; k++) {
          LockSupport.unpark(main);
          LockSupport.parkNanos(BRIEFLY);
        }
        lock.unlock();
        if (i % 100 == 0) Thread.sleep(1);
      }
    }, true);
    long total = 0;
    while (total < 500 * MILLISECOND) {
      long start = System.nanoTime();
      lock.lock();
      long waited = System.nanoTime() - start;
      lock.unlock();
      if (waited >= MILLISECOND) total += waited;
      Thread.sleep(1);
    }
    busy = false;
    other.join();
    return total;
  }

  static long notified() throws Exception {
    Ledger monitor = new Ledger();
    long total = 0;
    for (int i = 0; i < ROUNDS; i++) {
      synchronized (monitor) {
        daemon("notifier", () -> {
          Thread.sleep(20);
          synchronized (monitor) {
            monitor.notifyAll();
            holdOn();
          }
        }, true);
        monitor.wait();
        total += System.nanoTime() - releasedAt;
      }
    }
    return total;
  }

  static long signalled() throws Exception {
    Lock lock = new ReentrantLock();
    Condition condition = lock.newCondition();
    long total = 0;
    for (int i = 0; i < ROUNDS; i++) {
      lock.lock();
      daemon("signaller", () -> {
        Thread.sleep(20);
        lock.lock();
        condition.signalAll();
        holdOn();
        lock.unlock();
      }, true);
      condition.await();
      total += System.nanoTime() - releasedAt;
      lock.unlock();
    }
    return total;
  }

  private static void holdOn() throws InterruptedException {
    releasedAt = System.nanoTime();
    Thread.sleep(80);
  }

  /** The wait times out while another thread has the monitor. */
  static long timedOut() throws Exception {
    Ledger monitor = new Ledger();
    synchronized (monitor) {
      Thread other = daemon("holder", () -> { synchronized (monitor) { Thread.sleep(700); } }, true);
      while (other.getState() != Thread.State.BLOCKED) Thread.sleep(1);
      long start = System.nanoTime();
      monitor.wait(100);
      return System.nanoTime() - start - 100 * MILLISECOND;
    }
  }

  private static long getStuck(String when) throws Exception {
    Ledger monitor = new Ledger();
    Lock lock = new ReentrantLock();
    CountDownLatch held = new CountDownLatch(1);
    daemon(when + "-keeper", () -> {
      lock.lock();
      synchronized (monitor) {
        held.countDown();
        Thread.sleep(Long.MAX_VALUE);
      }
    }, true);
    held.await();
    Thread entering = daemon(when + "-monitor", () -> stuckAtMonitor(monitor), true);
    Thread locking = daemon(when + "-lock", () -> stuckAtLock(lock), true);
    while (entering.getState() != Thread.State.BLOCKED || locking.getState() != Thread.State.WAITING) {
      Thread.sleep(1);
    }
    return 0;
  }

  static void stuckAtMonitor(Object monitor) { synchronized (monitor) { busy = false; } }
  static void stuckAtLock(Lock lock) { lock.lock(); }
}
