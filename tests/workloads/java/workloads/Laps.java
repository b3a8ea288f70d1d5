package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each number on standard input, runs javac for that many seconds and prints its mean time. */
public final class Laps {
  public static void main(String[] args) throws Exception {
    Javac javac = new Javac();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null; ) {
      long start = System.nanoTime();
      long end = start + (long) (Double.parseDouble(order) * 1e9);
      int laps = 0;
      for (; System.nanoTime() < end; laps++) javac.step();
      System.out.println("lap ns " + (System.nanoTime() - start) / laps);
    }
  }
}
