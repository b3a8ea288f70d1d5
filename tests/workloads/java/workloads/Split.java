package workloads;

/** Three methods that do 70, 20 and 10% of the work. */
final class Split implements Workload {
  private static final int UNIT = 5_000;
  private long state = 1;

  @Override
  public void step() {
    state = ten(twenty(seventy(state)));
  }

  static long seventy(long x) {
    for (int i = 0; i < 70 * UNIT; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }

  static long twenty(long x) {
    for (int i = 0; i < 20 * UNIT; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }

  static long ten(long x) {
    for (int i = 0; i < 10 * UNIT; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }
}
