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

  // Too long to inline (over 325 bytes), because HotSpot describes inlined code only at safepoints.
  private static long bottom(long x) {
    for (int i = 0; i < 15_000; i++) {
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
      x ^= x << 13; x ^= x >>> 7; x ^= x << 17;
    }
    return x;
  }
}
