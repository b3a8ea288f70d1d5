package workloads;

/** One call site with too many receivers to inline: dispatch stubs, prologues and epilogues. */
final class Dispatch implements Workload {
  interface Op {
    long apply(long x);
  }

  /** Each constant has a class of its own. */
  enum Ops implements Op {
    A { public long apply(long x) { return x + 1; } },
    B { public long apply(long x) { return x + 2; } },
    C { public long apply(long x) { return x + 3; } },
    D { public long apply(long x) { return x + 4; } },
    E { public long apply(long x) { return x + 5; } },
    F { public long apply(long x) { return x + 6; } },
    G { public long apply(long x) { return x + 7; } },
    H { public long apply(long x) { return x + 8; } },
    I { public long apply(long x) { return x + 9; } },
    J { public long apply(long x) { return x + 10; } },
    K { public long apply(long x) { return x + 11; } },
    L { public long apply(long x) { return x + 12; } },
  }

  private final Op[] ops = Ops.values();
  private long state;

  @Override
  public void step() {
    for (int i = 0; i < 5_000; i++) state = applyAll(state);
  }

  private long applyAll(long x) {
    for (Op op : ops) x = op.apply(x);
    return x;
  }
}
