package workloads;

import java.util.Scanner;

/**
 * Measures the time that is taken from a thread, which spins on the clock under 60 of Ladder's
 * methods, or all 200 with -Ddeep=true, and adds up its gaps.
 * For each number of seconds on standard input, it spins that long
 * and prints "N: GAPS SPUN", both in nanoseconds, where N counts from 1.
 */
public final class Spinner implements Runnable {
  private static final long SHORTEST_GAP = 500;
  // A longer one is another task's time slice.
  private static final long LONGEST_GAP = 500_000;

  private static final boolean DEEP = Boolean.getBoolean("deep");

  private long sliceNanos;
  private long gaps;
  private long spun;

  public static void main(String[] args) {
    new Thread(new Spinner()::serve, "spinner").start();
  }

  private void serve() {
    spin(0.5, 5_000); // Many short slices get the ladder compiled.
    spin(0.1, 10_000_000);
    System.out.println("ready");
    Scanner input = new Scanner(System.in);
    for (int round = 1; input.hasNextLine(); round++) {
      spin(Double.parseDouble(input.nextLine()), 10_000_000);
      System.out.println(round + ": " + gaps + " " + spun);
    }
  }

  private void spin(double seconds, long slice) {
    sliceNanos = slice;
    gaps = 0;
    spun = 0;
    while (spun < seconds * 1e9) {
      if (DEEP) Ladder.level1(this);
      else Ladder.level141(this);
    }
  }

  @Override
  public void run() {
    long start = System.nanoTime();
    for (long last = start; last - start < sliceNanos; ) {
      long gap = System.nanoTime() - last;
      last += gap;
      if (gap <= LONGEST_GAP) {
        spun += gap;
        if (gap >= SHORTEST_GAP) gaps += gap;
      }
    }
  }
}
