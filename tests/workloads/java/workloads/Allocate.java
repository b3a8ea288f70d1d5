package workloads;

/** Keeps the collector busy, with some objects that survive for a while. */
final class Allocate implements Workload {
  private final long[][] kept = new long[50_000][];
  private int next;

  @Override
  public void step() {
    for (int i = 0; i < 10_000; i++) {
      kept[next] = new long[32];
      next = (next + 1) % kept.length;
    }
  }
}
