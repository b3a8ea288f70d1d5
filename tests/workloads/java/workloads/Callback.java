package workloads;

/** Java calls C, which calls Java. */
final class Callback implements Workload {
  private long state = 1;

  Callback() {
    NativeLibrary.load();
  }

  private static native long viaC(long x);

  @Override
  public void step() {
    for (int i = 0; i < 500; i++) state = viaC(state);
  }

  static long inner(long x) {
    for (int i = 0; i < 500; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }
}
