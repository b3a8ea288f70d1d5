package workloads;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/** Fills the heap and the metaspace on orders from standard input, and says how much. */
public final class Heap {
  private static final int HEADER = 16;
  private static final List<Object> KEPT = new ArrayList<>();
  static volatile Object sink;

  public static void main(String[] args) throws Exception {
    collections();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      String[] words = order.split(" ");
      int[] n = new int[words.length];
      for (int i = 1; i < n.length; i++) n[i] = Integer.parseInt(words[i]);
      String result = "";
      switch (words[0]) {
        case "touch": touch(); continue;
        case "cycle": result = mix(n[1], n[2], n[3], n[4], n[5], false); break;
        case "shuffle": result = mix(n[1], n[2], n[3], n[4], n[5], true); break;
        case "threads": result = inThreads(n[1], n[2]); break;
        case "waiters": for (int i = 0; i < n[1]; i++) startWaiter(); break;
        case "huge": sink = huge(); break;
        case "keep": for (int i = 0; i < n[1]; i++) keep(n[2]); break;
        case "release": KEPT.subList(0, n[1]).clear(); break;
        case "collections": result = "" + collections(); break;
        case "nulls": result = "" + nulls(n[1]); break;
        case "classes": new Loader().load(n[1]); break;
        default: throw new IllegalArgumentException(order);
      }
      System.out.println("done " + result);
    }
  }

  /** Gives a sample of `alloc` and of `exceptions`, and leaves the thread a new TLAB. */
  static void touch() {
    sink = new Error();
    sink = new byte[1 << 20];
    for (int i = 0; i < 1000; i++) sink = new byte[1000];
  }

  static long collections() {
    long count = 0;
    for (GarbageCollectorMXBean each : ManagementFactory.getGarbageCollectorMXBeans()) {
      count += each.getCollectionCount();
    }
    return count;
  }

  /** Arrays of two sizes, `a` of the first to `b` of the second. Returns the bytes of each. */
  static String mix(int firstSize, int a, int secondSize, int b, int megabytes, boolean shuffled) {
    long firstBytes = 0;
    long secondBytes = 0;
    for (long i = 0, random = 1; firstBytes + secondBytes < (long) megabytes << 20; i++) {
      random = random * 6364136223846793005L + 1442695040888963407L;
      if ((shuffled ? random >>> 33 : i) % (a + b) < a) {
        first(firstSize);
        firstBytes += firstSize;
      } else {
        second(secondSize);
        secondBytes += secondSize;
      }
    }
    sink = null;
    return firstBytes + " " + secondBytes;
  }

  /** One thread after another, each of which makes that many arrays of 200 bytes and ends. */
  static String inThreads(int threads, int arrays) throws InterruptedException {
    for (int i = 0; i < threads; i++) {
      Thread thread = new Thread(() -> { for (int k = 0; k < arrays; k++) first(200); });
      thread.start();
      thread.join();
    }
    return "" + 200L * threads * arrays;
  }

  /** Every second it waits anew, and so calls the hooks of `lock`. */
  static void startWaiter() {
    Thread thread = new Thread(() -> {
      Object monitor = new Object();
      synchronized (monitor) {
        try {
          for (;;) monitor.wait(1000);
        } catch (InterruptedException e) {
          throw new IllegalStateException(e);
        }
      }
    });
    thread.setDaemon(true);
    thread.start();
  }

  static void first(int size) { sink = new byte[size - HEADER]; }
  static void second(int size) { sink = new byte[size - HEADER]; }
  static void keep(int size) { KEPT.add(new byte[size - HEADER]); }
  static Object huge() { return new long[(2 << 27) + 1000]; }

  static int nulls(int times) {
    int caught = 0;
    for (int i = 0; i < times; i++) {
      try { sink.hashCode(); sink = null; } catch (NullPointerException e) { caught++; }
    }
    return caught;
  }

  /** All in one loader, which is what makes method ids dear in JDK 8. */
  private static final class Loader extends ClassLoader {
    void load(int count) throws Exception {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      InputStream in = Heap.class.getResourceAsStream("Heap$T000000.class");
      for (int b; (b = in.read()) >= 0; ) bytes.write(b);
      String template = bytes.toString("ISO-8859-1");
      for (int i = 1; i <= count; i++) {
        byte[] copy = template.replace("T000000", "T" + (200_000 + i)).getBytes("ISO-8859-1");
        defineClass(null, copy, 0, copy.length).getConstructor().newInstance();
      }
      KEPT.add(this);
    }
  }
  public static final class T000000 {
    void a() {} void b() {} void c() {} void d() {} void e() {} void f() {} void g() {}
  }
}
