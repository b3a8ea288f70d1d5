package workloads;

/** As Dispatch, but through a class and not an interface. */
final class Overrides implements Workload {
  enum Op {
    A { long apply(long x) { return x + 1; } },
    B { long apply(long x) { return x + 2; } },
    C { long apply(long x) { return x + 3; } },
    D { long apply(long x) { return x + 4; } };

    abstract long apply(long x);
  }

  private final Op[] ops = Op.values();
  private long state;

  @Override
  public void step() {
    for (int i = 0; i < 15_000; i++) state = applyAll(state);
  }

  private long applyAll(long x) {
    for (Op op : ops) x = op.apply(x);
    return x;
  }
}
