package workloads;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Proxy;
import java.util.concurrent.locks.LockSupport;

/**
 * Serves a request every 25 ms, with 5 ms of CPU time. With -Ddeployed=true, price takes 0.5 ms
 * more, and the proxy class has another number.
 */
public final class Shop {
  private static final boolean DEPLOYED = Boolean.getBoolean("deployed");
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final int ROUNDS = 30_000;
  private static long state = 1;
  private static long cpuBudget;

  public static void main(String[] args) {
    if (DEPLOYED) proxyOf(Comparable.class);
    Runnable service = (Runnable) proxyOf(Runnable.class);
    cpuBudget = THREADS.getCurrentThreadCpuTime();
    for (int i = 0; i < 60; i++) service.run();
    System.out.println("ready");
    for (long next = System.nanoTime(); ; next += 25_000_000) {
      while (System.nanoTime() < next) LockSupport.parkNanos(next - System.nanoTime());
      cpuBudget = THREADS.getCurrentThreadCpuTime();
      service.run();
    }
  }

  private static Object proxyOf(Class<?> type) {
    return Proxy.newProxyInstance(
        Shop.class.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> serve());
  }

  private static Object serve() {
    spend(2_000_000, Shop::parse);
    spend(DEPLOYED ? 1_500_000 : 1_000_000, Shop::price);
    spend(2_000_000, Shop::render);
    return null;
  }

  // By the clock, so that a core's changing speed makes no difference between runs.
  private static void spend(long nanos, Runnable work) {
    cpuBudget += nanos;
    while (THREADS.getCurrentThreadCpuTime() < cpuBudget) work.run();
  }

  private static void parse() {
    for (int i = 0; i < ROUNDS; i++) state = (state ^ state >>> 7) * 31;
  }

  private static void price() {
    for (int i = 0; i < ROUNDS; i++) state = (state ^ state >>> 9) * 33;
  }

  private static void render() {
    for (int i = 0; i < ROUNDS; i++) state = (state ^ state >>> 11) * 37;
  }
}
