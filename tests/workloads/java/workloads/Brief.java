package workloads;

import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * Usage: workloads.Brief turns|naps|lives THREADS. Each thread runs for far less than a kernel tick
 * at a time. They take turns, or sleep in between, or end and are replaced.
 */
public final class Brief {
  private static final Semaphore TURN = new Semaphore(0, true);
  private static volatile long state = 1;

  public static void main(String[] args) throws Exception {
    int threads = Integer.parseInt(args[1]);
    boolean naps = args[0].equals("naps");
    if (args[0].equals("lives")) {
      System.out.println("ready");
      while (true) start(Brief::work).join();
    }
    for (int i = 0; i < threads; i++) start(naps ? Brief::nap : Brief::takeTurns);
    System.out.println("ready");
    TURN.release();
    System.in.read();
  }

  private static Thread start(Runnable body) {
    Thread thread = new Thread(null, body, "brief", 256 << 10);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  private static void takeTurns() {
    while (true) {
      TURN.acquireUninterruptibly();
      work();
      TURN.release();
    }
  }

  private static void nap() {
    while (true) {
      LockSupport.parkNanos(2_000_000_000L);
      if (!TURN.tryAcquire()) continue; // So that a slow machine never has thousands at work.
      work();
      TURN.release();
    }
  }

  private static void work() {
    for (long end = System.nanoTime() + 100_000; System.nanoTime() < end; ) state++;
  }
}
