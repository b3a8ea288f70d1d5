package workloads;

/** Starts, works for about 30 ms and exits. */
public final class ShortLived {
  public static void main(String[] args) {
    Split split = new Split();
    for (int i = 0; i < 25; i++) split.step();
  }
}
