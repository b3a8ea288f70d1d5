package workloads;

/** Calls so short that most of the time goes to the wrapper between Java and C. */
final class JniCalls implements Workload {
  private long state = 1;

  JniCalls() {
    NativeLibrary.load();
  }

  private static native long mix(long x);

  @Override
  public void step() {
    for (int i = 0; i < 20_000; i++) state = mix(state);
  }
}
