package workloads;

/** Makes exceptions at the bottom of a deep stack. */
final class Traces implements Workload {
  private static final int DEPTH = Integer.getInteger("depth", 100);
  private Exception last;

  @Override
  public void step() {
    for (int i = 0; i < 100; i++) last = descend(DEPTH);
  }

  private static Exception descend(int depth) {
    return depth == 0 ? new IllegalStateException() : descend(depth - 1);
  }
}
