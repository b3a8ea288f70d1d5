package workloads;

/** Nearly all of the time goes to HotSpot's array-copy stubs. */
final class ArrayCopy implements Workload {
  private final byte[] bytes = new byte[16 << 10];
  private final long[] longs = new long[2 << 10];
  private final Object[] objects = new Object[1 << 10];

  @Override
  public void step() {
    for (int i = 0; i < 1000; i++) copy(i & 7);
  }

  private void copy(int shift) {
    System.arraycopy(bytes, 8, bytes, shift, bytes.length - 8);
    System.arraycopy(longs, shift, longs, 8, longs.length - 8);
    System.arraycopy(objects, 8, objects, shift, objects.length - 8);
  }
}
