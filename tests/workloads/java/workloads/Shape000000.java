package workloads;

import java.util.function.LongUnaryOperator;

/** The template that Shapes copies, with a serial number in place of the six zeros. */
public final class Shape000000 implements LongUnaryOperator {
  @Override
  public long applyAsLong(long x) {
    for (int i = 0; i < 8; i++) x = leaf000000(x);
    return x;
  }

  private static long leaf000000(long x) {
    for (int i = 0; i < 16; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }
}
