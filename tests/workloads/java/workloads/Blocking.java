package workloads;

/** JNI code inside system calls that a signal would interrupt or cut short. */
final class Blocking implements Workload {
  private long calls;
  private long interrupted;
  private long shortReads;

  Blocking() {
    NativeLibrary.load();
  }

  /** Whether a long read of /dev/zero gave every byte. */
  static native boolean readZeros();

  /** Makes calls that wait briefly, and returns how many failed with EINTR. */
  static native int waitBriefly();

  @Override
  public void step() {
    calls++;
    if (!readZeros()) shortReads++;
    interrupted += waitBriefly();
  }

  @Override
  public void printFindings() {
    System.out.println("calls=" + calls + " eintr=" + interrupted + " short=" + shortReads);
  }
}
