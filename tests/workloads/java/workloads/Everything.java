package workloads;

import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Gives samples of each of the agent's events, until its input has a line. Its argument is the Java
 * API's jar, which it loads once for the span "early", and again and again for "late".
 */
public final class Everything {
  private static final Object MONITOR = new Object();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final Object[] KEPT = new Object[200];
  static volatile Object sink;

  public static void main(String[] args) throws Exception {
    URL[] jar = {new File(args[0]).toURI().toURL()};
    Method early = startOfSpan(new URLClassLoader(jar));
    System.out.println("ready");
    for (int round = 0; System.in.available() == 0; round++) {
      inSpan(early, "early");
      try (URLClassLoader loader = new URLClassLoader(jar)) {
        inSpan(startOfSpan(loader), "late");
      }
      keep(round);
      fail();
      allocateNative();
      contend();
      if (round % 5 == 0) System.gc();
    }
  }

  private static Method startOfSpan(ClassLoader loader) throws Exception {
    return loader.loadClass("jvmbpf.Span").getMethod("start", String.class);
  }

  private static void inSpan(Method start, String name) throws Exception {
    AutoCloseable span = (AutoCloseable) start.invoke(null, name);
    spin();
    span.close();
  }

  static void spin() {
    for (long end = System.nanoTime() + 5_000_000; System.nanoTime() < end; ) {}
  }

  static void keep(int round) { KEPT[round % KEPT.length] = new byte[200_000]; }
  static void fail() { sink = new IllegalStateException(); }
  static void allocateNative() { sink = ByteBuffer.allocateDirect(1 << 20); }
  static void awaitMonitor() { synchronized (MONITOR) { sink = null; } }
  static void awaitLock() { LOCK.lock(); LOCK.unlock(); }

  private static void contend() throws Exception {
    Thread other = new Thread(() -> { awaitMonitor(); awaitLock(); });
    LOCK.lock();
    synchronized (MONITOR) {
      other.start();
      Thread.sleep(20);
    }
    Thread.sleep(20);
    LOCK.unlock();
    other.join();
  }
}
