package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/**
 * Follows orders on standard input, and answers each with "done ORDER": "young COUNT MILLISECONDS"
 * makes that many collections that far apart, "full" calls System.gc(), "keep" keeps 50,000 nodes,
 * "compile" has a method compiled and deoptimised, and "dump" causes a safepoint.
 */
public final class Collecting {
  static final class Node { long a, b; }

  private static final List<GarbageCollectorMXBean> COLLECTORS = ManagementFactory.getGarbageCollectorMXBeans();
  private static final List<Node> KEPT = new ArrayList<>();
  static volatile Object garbage;
  static volatile int result;

  public static void main(String[] args) throws Exception {
    collections();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      String[] words = order.split(" ");
      if (words[0].equals("young")) collect(Integer.parseInt(words[1]), Integer.parseInt(words[2]));
      if (words[0].equals("full")) System.gc();
      if (words[0].equals("keep")) for (int i = 0; i < 50_000; i++) KEPT.add(new Node());
      if (words[0].equals("compile")) compile();
      if (words[0].equals("dump")) Thread.getAllStackTraces();
      System.out.println("done ".concat(order));
    }
  }

  static long collections() {
    long count = 0;
    for (GarbageCollectorMXBean collector : COLLECTORS) count += collector.getCollectionCount();
    return count;
  }

  static void collect(int count, int milliseconds) throws InterruptedException {
    for (int i = 0; i < count; i++) {
      for (long before = collections(); collections() == before; ) garbage = new byte[50_000];
      Thread.sleep(milliseconds);
    }
  }

  /** Slowly, so that the JVM's logs hold each step for a while. */
  static void compile() throws InterruptedException {
    for (int round = 0; round < 10; round++) {
      for (int i = 0; i < 3000; i++) result = branchy(i);
      Thread.sleep(60);
    }
    result = branchy(-1);
  }

  static int branchy(int value) {
    if (value < 0) return 7;
    for (int i = 0; i < 5; i++) value = value * 31 + i;
    return value;
  }
}
