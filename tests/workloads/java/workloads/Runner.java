package workloads;

import java.util.concurrent.Semaphore;

/** Runs one workload, when told to, on a thread that has the workload's name. */
final class Runner implements Runnable {
  final Workload workload;
  long usedNanos;
  private long turnNanos;
  private final Semaphore begin = new Semaphore(0);
  private final Semaphore done = new Semaphore(0);

  Runner(String name, Workload workload) {
    this.workload = workload;
    Thread thread = new Thread(this, name);
    thread.setDaemon(true);
    thread.start();
  }

  void takeTurn(long nanos) {
    turnNanos = nanos;
    begin.release();
    done.acquireUninterruptibly();
  }

  @Override
  public void run() {
    try {
      while (true) {
        begin.acquireUninterruptibly();
        long start = System.nanoTime();
        do {
          workload.step();
        } while (System.nanoTime() - start < turnNanos);
        usedNanos += System.nanoTime() - start;
        done.release();
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }
}
