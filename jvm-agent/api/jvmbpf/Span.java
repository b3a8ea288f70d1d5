package jvmbpf;

/**
 * A named stretch of one thread's work, such as a request. {@code jvmbpf report --during NAME}
 * shows what threads did inside such spans.
 *
 * <pre>{@code
 * try (Span span = Span.start("checkout")) {
 *   handle(request);
 * }
 * }</pre>
 *
 * <p>While nobody records, this allocates nothing and reads no clock. It never throws or blocks.
 */
public final class Span implements AutoCloseable {
  private static final Span UNRECORDED = new Span(null, null, 0);

  // An agent that is loaded later sets this. It and the native methods are in spans.cpp.
  private static volatile boolean hasAgent = findAgent();

  private final String name;
  private final long start;
  private Thread thread; // Null once it is closed.

  private Span(String name, Thread thread, long start) {
    this.name = name;
    this.thread = thread;
    this.start = start;
  }

  /** Begins a span on this thread. Spans may nest. Of the name, 256 characters are kept. */
  public static Span start(String name) {
    if (!areRecorded()) return UNRECORDED;
    return new Span(String.valueOf(name), Thread.currentThread(), System.nanoTime());
  }

  /**
   * Ends the span. One that began on another thread, or on a virtual thread, is counted as lost,
   * since no thread of the kernel's did just its work.
   */
  @Override
  public void close() {
    Thread began = thread;
    if (began == null) return;
    thread = null;
    publish(name, start, System.nanoTime(), began == Thread.currentThread() && !isVirtual(began));
  }

  static boolean areRecorded() {
    return hasAgent && wanted();
  }

  private static boolean isVirtual(Thread thread) {
    return thread.getClass().getName().equals("java.lang.VirtualThread");
  }

  private static boolean findAgent() {
    try {
      wanted();
      return true;
    } catch (UnsatisfiedLinkError absent) {
      return false;
    }
  }

  private static native boolean wanted();

  private static native void publish(String name, long start, long end, boolean onOneThread);
}
