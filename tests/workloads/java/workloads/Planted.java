package workloads;

import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.TreeMap;

/**
 * Usage: workloads.Planted CASE [on-order], or no argument to list the cases. In each, nearly all the
 * time is in a method called heavy, which the JIT inlines beside ones called cheap. Prints "ready"
 * once it is warm. On order, it is ready at once, begins after a line of input, and prints "warm".
 */
public abstract class Planted {
  static final long ODD = 0x9E3779B97F4A7C15L;
  static long sink;

  abstract long request(long x);

  /** Costs almost nothing, but holds a call. */
  static long cheap(long x) {
    return (x * ODD) >>> 55 == 0 ? rare() : 0;
  }

  static long rare() {
    return System.identityHashCode(new Object()) & 1;
  }

  static int[] smallTable = new int[16];

  /** Costs almost nothing, but holds checks. */
  static long cheapCheck(long x) {
    return smallTable[(int) x & 15];
  }

  static long mix(long x) {
    return twist(twist(twist(twist(x))));
  }

  static long twist(long x) {
    return (x ^ x >>> 29) * 0xBF58476D1CE4E5B9L;
  }

  public static void main(String[] args) throws Exception {
    Map<String, Class<?>> cases = new TreeMap<>();
    for (Class<?> type : PlantedCases.class.getDeclaredClasses()) {
      if (Modifier.isAbstract(type.getModifiers())) continue;
      cases.put(type.getSimpleName(), type);
    }
    if (args.length == 0) {
      cases.keySet().forEach(System.out::println);
      return;
    }
    Planted planted = (Planted) cases.get(args[0]).getDeclaredConstructor().newInstance();
    Thread worker = new Thread(() -> serve(planted), "planted");
    worker.setDaemon(true);
    boolean onOrder = args.length > 1;
    if (onOrder) {
      System.out.println("ready");
      System.in.read();
    }
    worker.start();
    Warmth.await(worker);
    System.out.println(onOrder ? "warm" : "ready");
    while (System.in.read() >= 0) {}
  }

  private static void serve(Planted planted) {
    for (long x = 1, n = 0; ; sink = x) x = planted.request(x + n++ * ODD);
  }
}
