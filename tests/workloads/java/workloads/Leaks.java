package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Inflater;

/** Uses native memory on the orders "leak", "grow", "fill", "pools" and "time" on standard input. */
public final class Leaks {
  private static final MethodHandle ALLOCATE = unsafe("allocateMemory", long.class);
  private static final MethodHandle FREE = unsafe("freeMemory", long.class);
  private static final List<Object> KEPT = new ArrayList<>();

  public static void main(String[] args) throws Throwable {
    new Inflater().end();
    churn(1);
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      if (order.equals("time")) System.out.println("pair ns " + timePair());
      if (order.equals("grow")) grow();
      if (order.equals("pools")) printPools();
      if (order.equals("fill")) fillMemory();
      if (!order.equals("leak")) continue;
      for (int i = 0; i < 1000; i++) {
        leak();
        churn(10);
        keepInflater();
        endInflater();
        Thread.sleep(1); // Keeps below the rate at which samples are thinned.
      }
      System.out.println("leaked");
    }
  }

  static long leak() throws Throwable { return (long) ALLOCATE.invokeExact(500_000L); }
  /** Leaks 25 MB a second, up to 1 GB, and writes to it so that it counts against a limit. */
  static void fillMemory() throws Throwable {
    MethodHandle write = unsafe("putLong", long.class, long.class);
    for (int i = 0; i < 2000; i++) {
      long block = leak();
      for (int at = 0; at < 499_000; at += 4096) write.invokeExact(block + at, 1L);
      Thread.sleep(20);
    }
  }
  static void churn(int times) throws Throwable {
    for (int i = 0; i < times; i++) free((long) ALLOCATE.invokeExact(500_000L));
  }
  static void free(long block) throws Throwable { FREE.invokeExact(block); }
  static void keepInflater() { KEPT.add(new Inflater()); }
  static void endInflater() { new Inflater().end(); }

  /** Takes 64 MB that none of the JVM's pools accounts for. */
  static void grow() { KEPT.add(ByteBuffer.allocateDirect(64 << 20)); }

  static void printPools() {
    long metaspace = 0;
    long code = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getName().equals("Metaspace")) metaspace += pool.getUsage().getCommitted();
      if (pool.getName().startsWith("Code")) code += pool.getUsage().getCommitted();
    }
    System.out.println("pools " + metaspace + " " + code + " end");
  }

  /** The best of many short runs, which few samples and no other process disturb. */
  static double timePair() throws Throwable {
    long best = Long.MAX_VALUE;
    for (int run = 0; run < 3000; run++) {
      long start = System.nanoTime();
      for (int i = 0; i < 1000; i++) free((long) ALLOCATE.invokeExact(64L));
      best = Math.min(best, System.nanoTime() - start);
    }
    return best / 1000.0;
  }

  private static MethodHandle unsafe(String method, Class<?>... parameters) {
    try {
      Class<?> type = Class.forName("sun.misc.Unsafe");
      Field instance = type.getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      return MethodHandles.lookup().unreflect(type.getMethod(method, parameters)).bindTo(instance.get(null));
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }
}
