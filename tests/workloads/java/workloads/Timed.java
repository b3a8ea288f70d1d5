package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;

/** Calls methods for probes to time. Each line of input is an order and a count, and gets a line. */
public final class Timed {
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final SynchronousQueue<Boolean> HOLDING = new SynchronousQueue<>();
  private static long sink;

  public static void main(String[] args) throws Exception {
    NativeLibrary.load();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = orders.readLine()) != null && !line.equals("stop"); ) {
      String[] words = line.split(" ");
      System.out.println(obey(words[0], Integer.parseInt(words[1])));
    }
  }

  private static Object obey(String order, int count) throws Exception {
    switch (order) {
      case "work": return medianOfWork(count);
      case "serve": return serveRequests(count);
      case "shapes": return inThreads(count);
      case "late": return new Late().applyAsLong(count);
      case "sandboxed": return sandboxed().applyAsLong(count);
      case "tiny": return bestNanos(count, Timed::callTiny);
      case "clocks": return bestNanos(count, Timed::readClockTwice);
      case "bytecode": return bytecodes();
      default: throw new IllegalArgumentException(order);
    }
  }

  /** Takes 30 us, and then throws if told to. */
  static void work(boolean fail) {
    long end = System.nanoTime() + 30_000;
    while (System.nanoTime() < end) sink++;
    if (fail) throw FAILURE;
  }

  private static final RuntimeException FAILURE = new IllegalStateException();

  private static long medianOfWork(int count) {
    long[] times = new long[count];
    for (int i = 0; i < count; i++) {
      long start = System.nanoTime();
      try {
        work(i % 50 == 0);
      } catch (IllegalStateException expected) {
        sink++;
      }
      times[i] = System.nanoTime() - start;
    }
    Arrays.sort(times);
    return times[count / 2];
  }

  static void serve() {
    work(false);
    LOCK.lock();
    LOCK.unlock();
  }

  /** One call in 100 finds the lock held for 150 ms. More time than that goes between calls. */
  private static int serveRequests(int count) throws InterruptedException {
    for (int i = 1; i <= count; i++) {
      if (i % 100 == 0) {
        new Thread(Timed::holdLock).start();
        HOLDING.take();
      }
      serve();
      Thread.sleep(2);
    }
    return count;
  }

  private static void holdLock() {
    LOCK.lock();
    try {
      HOLDING.put(true);
      while (!LOCK.hasQueuedThreads()) Thread.sleep(1);
      Thread.sleep(150);
    } catch (InterruptedException unexpected) {
      throw new IllegalStateException(unexpected);
    } finally {
      LOCK.unlock();
    }
  }

  /** Bytecode that is awkward to rewrite. Each method is called once by run(). */
  static final class Shapes implements Comparable<Shapes>, Face {
    long run(int n) {
      return loopAtStart(n % 5) + (long) wideLocals(n, 2.5, n) + guarded(n) + compareTo(this) + fallback(n);
    }

    static int loopAtStart(int n) {
      while (n > 1) n--;
      return n;
    }

    synchronized double wideLocals(long a, double b, int c) {
      StringBuilder text = new StringBuilder(c % 2 == 0 ? "even" : "odd");
      if (c % 3 == 0) {
        long inner = a * 2;
        if (inner > 10) return inner;
      }
      return b + text.length();
    }

    int guarded(int n) {
      try {
        synchronized (this) {
          if (n % 4 == 0) throw FAILURE;
          return 7;
        }
      } catch (IllegalStateException caught) {
        return 9;
      } finally {
        sink++;
      }
    }

    @Override
    public int compareTo(Shapes other) { return 1; }
  }

  interface Face {
    default int fallback(int n) {
      switch (n % 3) {
        case 0: return 4;
        case 1: return 5;
        default: return 6;
      }
    }
  }

  /** Four threads make that many calls each. */
  private static long inThreads(int count) throws InterruptedException {
    long[] sums = new long[4];
    Thread[] threads = new Thread[sums.length];
    for (int t = 0; t < threads.length; t++) {
      int own = t;
      threads[t] = new Thread(() -> {
        Shapes shapes = new Shapes();
        for (int i = 0; i < count; i++) sums[own] += shapes.run(i);
      });
      threads[t].start();
    }
    for (Thread thread : threads) thread.join();
    return Arrays.stream(sums).sum();
  }

  /** Not loaded until it is asked for. */
  public static final class Late implements LongUnaryOperator {
    @Override
    public long applyAsLong(long n) { return n + 1; }
  }

  private static LongUnaryOperator sandbox;

  /** A copy of Late, in a loader that shows only the classes it needs. */
  private static LongUnaryOperator sandboxed() throws Exception {
    if (sandbox != null) return sandbox;
    URL[] path = {Timed.class.getProtectionDomain().getCodeSource().getLocation()};
    ClassLoader loader = new URLClassLoader(path, null) {
      @Override
      protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.contains("Jvmbpf")) throw new ClassNotFoundException(name);
        return super.loadClass(name, resolve);
      }
    };
    return sandbox = (LongUnaryOperator) loader.loadClass("workloads.Timed$Late").getConstructor().newInstance();
  }

  static long tiny(long n) { return n * 31 + (n >>> 7); }

  private static long callTiny(long n) {
    for (int i = 0; i < 1000; i++) n = tiny(n);
    return n;
  }

  private static long readClockTwice(long n) {
    for (int i = 0; i < 1000; i++) n += System.nanoTime() - System.nanoTime();
    return n;
  }

  /** The best of many short runs, which no other process disturbs. */
  private static double bestNanos(int runs, LongUnaryOperator thousandCalls) {
    long best = Long.MAX_VALUE;
    for (int run = 0; run < runs; run++) {
      long start = System.nanoTime();
      sink = thousandCalls.applyAsLong(sink);
      best = Math.min(best, System.nanoTime() - start);
    }
    return best / 1000.0;
  }

  private static String bytecodes() {
    Method[] methods = Timed.class.getDeclaredMethods();
    Arrays.sort(methods, (a, b) -> a.getName().compareTo(b.getName()));
    StringBuilder all = new StringBuilder();
    for (Method method : methods) {
      if (method.getName().matches("work|serve|tiny")) all.append(Arrays.toString(bytecodesOf(method)));
    }
    return all.toString();
  }

  private static native byte[] bytecodesOf(Method method);
}
