package workloads;

/** A virtual thread that works and yields under exactly 50 frames of `descend`. JDK 21 and later. */
final class Virtual implements Workload, Runnable {
  private long state = 1;

  @Override
  public void step() throws ReflectiveOperationException, InterruptedException {
    ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, this))
        .join();
  }

  @Override
  public void run() {
    descend(50);
  }

  private void descend(int depth) {
    if (depth == 1) {
      for (int i = 0; i < 2000; i++) workAndYield();
    } else {
      descend(depth - 1);
    }
  }

  private void workAndYield() {
    long x = state;
    for (int i = 0; i < 5_000; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    state = x;
    Thread.yield();
  }
}
