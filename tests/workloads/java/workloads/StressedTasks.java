package workloads;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** The tasks of Stressed that cause a profiler's events. */
final class StressedTasks {
  static final Method START_VIRTUAL =
      Arrays.stream(Thread.class.getMethods())
          .filter(method -> method.getName().equals("startVirtualThread"))
          .findAny()
          .orElse(null);

  /** Half-built frames of every kind, and arithmetic that a changed register would spoil. */
  static final class EveryCall implements Stressed.Task {
    private final Workload[] others = {new Calls(), new Callback(), new SocketRead()};
    private int turn;

    EveryCall() throws Exception {}

    @Override
    public long run(int variant) throws Throwable {
      others[0].step();
      if (++turn % 8 == 0) others[1 + turn / 8 % 2].step();
      long x = variant + 1;
      for (int i = 0; i < 20; i++) x = probedMix(x, i * 0.5, 1000);
      return x;
    }
  }

  static long probedMix(long x, double y, int rounds) {
    for (int i = 0; i < rounds; i++) {
      x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
      y = y * 0.75 + (x >> 40);
    }
    return x + Double.doubleToLongBits(y);
  }

  /** Sums the tree that it built 16 rounds ago, which the collector has had time to move. */
  static final class Trees implements Stressed.Task {
    private final Object[][] kept = new Object[16][];
    private int turn;

    Trees() {
      for (int i = 0; i < kept.length; i++) kept[i] = build(8, 1);
    }

    @Override
    public long run(int variant) {
      int slot = turn++ % kept.length;
      long sum = sum(kept[slot]);
      kept[slot] = build(8, 1);
      return sum;
    }

    private static Object[] build(int depth, long value) {
      long[] leaf = new long[1 + (int) (value % 128)];
      Arrays.fill(leaf, value);
      if (depth == 0) return new Object[] {leaf};
      return new Object[] {leaf, build(depth - 1, 2 * value), build(depth - 1, 2 * value + 1)};
    }

    private static long sum(Object[] node) {
      long sum = 0;
      for (long value : (long[]) node[0]) sum += value;
      for (int i = 1; i < node.length; i++) sum = sum * 31 + sum((Object[]) node[i]);
      return sum;
    }
  }

  /** A probe must not show in a stack trace. */
  static long throwAndCatch(int variant) {
    long hash = 0;
    for (int depth = 0; depth < 6; depth++) {
      try {
        probedThrow(depth + variant);
      } catch (IllegalStateException expected) {
        StackTraceElement[] trace = expected.getStackTrace();
        for (int i = 0; i <= depth + 1; i++) hash = hash * 31 + trace[i].getMethodName().hashCode();
      }
    }
    return hash;
  }

  static synchronized void probedThrow(int depth) {
    if (depth == 0) throw new IllegalStateException();
    probedThrow(depth - 1);
  }

  /** A signal handler or a hook must fit in what is left of a full stack. */
  static long overflow(int variant) throws InterruptedException {
    long[] caught = {0};
    Runnable dive =
        () -> {
          try {
            descend(variant);
          } catch (StackOverflowError expected) {
            caught[0] = probedMix(variant, 1, 10);
          }
        };
    Thread thread = new Thread(null, dive, "diver", 256 << 10);
    thread.start();
    thread.join();
    return caught[0];
  }

  private static long descend(long x) {
    return descend(x * 3 + 1) ^ x;
  }

  /** New threads that wait for each other's locks, and change carriers if they are virtual. */
  static long contend(int variant, boolean virtual) throws Exception {
    long[] totals = new long[2];
    ReentrantLock lock = new ReentrantLock();
    Runnable work =
        () -> {
          for (int i = 0; i < 2; i++) {
            synchronized (totals) {
              totals[0] += probedPause(variant + i);
            }
            lock.lock();
            totals[1] += probedPause(i);
            lock.unlock();
            Thread.yield();
          }
        };
    Thread[] threads = new Thread[virtual ? 5 : 3];
    for (int i = 0; i < threads.length; i++) {
      threads[i] = virtual ? (Thread) START_VIRTUAL.invoke(null, work) : new Thread(work);
      if (!virtual) threads[i].start();
    }
    for (Thread thread : threads) thread.join();
    return totals[0] * 31 + totals[1];
  }

  static long probedPause(int x) {
    LockSupport.parkNanos(300_000);
    return probedMix(x, 0, 500);
  }

  /** Through zlib, which uses malloc, and through a file. */
  static final class Bytes implements Stressed.Task {
    private final RandomAccessFile file =
        new RandomAccessFile(File.createTempFile("bytes", null), "rw");

    Bytes() throws IOException {}

    @Override
    public long run(int variant) throws Exception {
      byte[] text = new byte[2048];
      for (int i = 0; i < text.length; i++) text[i] = (byte) (i * i >> 5 + variant);
      byte[] packed = new byte[4096];
      Deflater deflater = new Deflater(1);
      deflater.setInput(text);
      deflater.finish();
      int size = deflater.deflate(packed);
      deflater.end();

      file.seek(0);
      file.write(packed, 0, size);
      Arrays.fill(packed, (byte) 0);
      file.seek(0);
      file.readFully(packed, 0, size);

      Inflater inflater = new Inflater();
      inflater.setInput(packed, 0, size);
      byte[] again = new byte[text.length];
      inflater.inflate(again);
      inflater.end();
      return Arrays.hashCode(again);
    }
  }

  /** The number of system calls that a signal cut short. */
  static long block(int variant) {
    return (Blocking.readZeros() ? 0 : 1000) + Blocking.waitBriefly();
  }
}
