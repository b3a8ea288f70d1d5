package workloads;

import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import jvmbpf.Profiler;
import jvmbpf.Span;

/**
 * Usage: Profiled MODE CPU_SECONDS BLOCK [FILE [OPTION...]]. Does the 70/20/10 split for that long,
 * calling each method BLOCK times in a row, with the span "tenth" around Split.ten.
 */
public final class Profiled {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static long state = 1;
  private static int block;

  // Work before main, long enough to be sampled.
  static {
    spin(40);
  }

  public static void main(String[] args) throws Exception {
    double seconds = Double.parseDouble(args[1]);
    block = Integer.parseInt(args[2]);
    switch (args[0]) {
      case "run":
        split(seconds);
        lastWords();
        System.exit(7);
        break;
      case "told":
        warmUp();
        System.out.println("ready");
        System.in.read();
        split(seconds);
        break;
      case "virtual":
        System.out.println("ready");
        System.in.read();
        visit("large", 1500);
        visit("small", 500);
        break;
      case "api":
        useApi(seconds, args[3], Arrays.copyOfRange(args, 4, args.length));
        break;
      case "misuse":
        misuseApi(args[3]);
        break;
      default:
        throw new IllegalArgumentException("no mode " + args[0]);
    }
  }

  private static void visit(String tenant, long milliseconds) throws Exception {
    Runnable work = () -> {
      LockSupport.parkNanos(300_000_000);
      try (Span span = Span.start("visit").label("tenant", tenant)) {
        serve(milliseconds);
      }
    };
    Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
    ((Thread) start.invoke(null, work)).join();
  }

  private static void serve(long milliseconds) {
    LockSupport.parkNanos(milliseconds * 1_000_000);
  }

  private static void useApi(double seconds, String file, String[] options) {
    warmUp();
    Profiler.start(options);
    first();
    Profiler.stop();
    unseen();
    Profiler.resume();
    split(seconds);
    Profiler.stop();
    unseen();
    Profiler.dump(file);
  }

  private static void misuseApi(String file) throws Exception {
    attempt("resume", Profiler::resume);
    attempt("option", () -> Profiler.start("-F", "often"));
    attempt("dump", () -> Profiler.dump(file));
    Profiler.start();
    unseen();
    Profiler.stop();
    Profiler.start();
    attempt("twice", Profiler::start);
    attempt("path", () -> Profiler.dump("/no/such/folder/out.data"));
    Thread other = new Thread(Span.start("moved")::close);
    other.start();
    other.join();
    first();
    Profiler.dump(file);
    Profiler.dump(file + ".folded");
    // It is still recording, which must not keep the JVM from exiting.
  }

  private static void attempt(String what, Runnable call) {
    try {
      call.run();
    } catch (IllegalStateException | UncheckedIOException e) {
      System.out.println(what + ": " + e.getMessage());
    }
  }

  private static void split(double seconds) {
    for (long end = cpuTime() + (long) (seconds * 1e9); cpuTime() < end; ) {
      for (int i = 0; i < block; i++) state = Split.seventy(state);
      for (int i = 0; i < block; i++) state = Split.twenty(state);
      tenth();
    }
  }

  // A method of its own, so that a stack tells whether it is from inside the span.
  private static void tenth() {
    try (Span span = Span.start("tenth")) {
      for (int i = 0; i < block; i++) state = Split.ten(state);
    }
  }

  private static void warmUp() {
    split(0.1);
  }

  private static void first() {
    spin(100);
  }

  private static void unseen() {
    spin(100);
  }

  private static void lastWords() {
    spin(60);
  }

  private static void spin(long milliseconds) {
    for (long end = cpuTime() + milliseconds * 1_000_000; cpuTime() < end; ) {
      for (int i = 0; i < 100_000; i++) state = (state ^ state >>> 7) * 0x9E3779B97F4A7C15L;
    }
  }

  private static long cpuTime() {
    return THREADS.getCurrentThreadCpuTime();
  }
}
