package workloads;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Tells when a workload is warm. It goes by CPU time, so a busy machine only makes it wait longer. */
final class Warmth {
  private static final long STRETCH_NANOS = 400_000_000;

  /** Returns once the worker has run for a stretch in which nothing was compiled. */
  static void await(Thread worker) throws InterruptedException {
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    long compiling;
    do {
      compiling = compilingMillis();
      long end = threads.getThreadCpuTime(worker.getId()) + STRETCH_NANOS;
      while (threads.getThreadCpuTime(worker.getId()) < end) Thread.sleep(50);
    } while (compilingMillis() - compiling > 2);
  }

  private static long compilingMillis() {
    return ManagementFactory.getCompilationMXBean().getTotalCompilationTime();
  }
}
