package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Prints its thread's id. For each number on standard input, it then runs javac for that many
 * seconds, and prints the thread's mean CPU time for a run.
 */
public final class Laps {
  public static void main(String[] args) throws Exception {
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    Javac javac = new Javac();
    System.out.println("tid " + Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName());
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null; ) {
      long start = threads.getCurrentThreadCpuTime();
      long end = System.nanoTime() + (long) (Double.parseDouble(order) * 1e9);
      int laps = 0;
      for (; System.nanoTime() < end; laps++) javac.step();
      System.out.println("lap ns " + (threads.getCurrentThreadCpuTime() - start) / laps);
    }
  }
}
