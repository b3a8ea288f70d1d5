package workloads;

/**
 * Usage: workloads.Renamed main|other. A thread does two jobs in turn, each for 2 ms and under a
 * name of its own. The names differ only after the kernel's 15 bytes.
 */
public final class Renamed {
  private static volatile long state;

  public static void main(String[] args) {
    System.out.println("ready");
    if (args[0].equals("main")) {
      serve();
    } else {
      new Thread(Renamed::serve).start();
    }
  }

  private static void serve() {
    while (true) {
      Thread.currentThread().setName("serving-request-for-apples");
      apples();
      Thread.currentThread().setName("serving-request-for-pears-\u68a8");
      pears();
    }
  }

  private static void apples() {
    for (long end = System.nanoTime() + 2_000_000; System.nanoTime() < end; ) state++;
  }

  private static void pears() {
    for (long end = System.nanoTime() + 2_000_000; System.nanoTime() < end; ) state++;
  }
}
