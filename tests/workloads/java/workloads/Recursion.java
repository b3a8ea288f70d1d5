package workloads;

/** Works under exactly 1,500 frames of `descend`. */
final class Recursion implements Workload {
  private long state = 1;

  @Override
  public void step() {
    state = descend(1500, state);
  }

  private static long descend(int depth, long x) {
    return (depth == 1 ? bottom(x) : descend(depth - 1, x)) + 1;
  }

  private static long bottom(long x) {
    for (int i = 0; i < 500_000; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }
}
