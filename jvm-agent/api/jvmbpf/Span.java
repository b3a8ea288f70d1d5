package jvmbpf;

/**
 * A named stretch of one thread's work, such as a request. {@code jvmbpf report --during NAME}
 * shows what threads did inside such spans.
 *
 * <pre>{@code
 * try (Span span = Span.start("checkout").label("tenant", tenant)) {
 *   handle(request);
 * }
 * }</pre>
 *
 * <p>While nobody records, this allocates nothing and reads no clock. It never throws or blocks.
 */
public final class Span implements AutoCloseable {
  private static final int MOST_LABELS = 8;
  private static final Span UNRECORDED = new Span(null, null, 0);

  // An agent that is loaded later sets this. It and the native methods are in spans.cpp.
  private static volatile boolean hasAgent = findAgent();

  private final StringBuilder text; // As in timer_records.h.
  private final long start;
  private Thread thread; // Null once it is closed.
  private int labels;

  private Span(StringBuilder text, Thread thread, long start) {
    this.text = text;
    this.thread = thread;
    this.start = start;
  }

  /** Begins a span on this thread. Spans may nest. Of the name, 256 characters are kept. */
  public static Span start(String name) {
    if (!areRecorded()) return UNRECORDED;
    Thread thread = Thread.currentThread();
    StringBuilder text = new StringBuilder(shortened(name, 256));
    if (isVirtual(thread)) text.append("\0\0").append(thread.getId());
    return new Span(text, thread, System.nanoTime());
  }

  /**
   * Labels all samples in the span, for {@code report --by label:KEY}. Call it on the span's
   * thread. The first 8 are kept, with 32 characters of each key and 128 of each value.
   */
  public Span label(String key, String value) {
    if (thread == Thread.currentThread() && !"".equals(key) && labels < MOST_LABELS) {
      labels++;
      text.append('\0').append(shortened(key, 32)).append('\0').append(shortened(value, 128));
    }
    return this;
  }

  /** Ends the span. One that began on another thread is counted as lost. */
  @Override
  public void close() {
    Thread began = thread;
    if (began == null) return;
    thread = null;
    publish(text.toString(), start, System.nanoTime(), began == Thread.currentThread());
  }

  static boolean areRecorded() {
    return hasAgent && wanted();
  }

  private static String shortened(String given, int length) {
    String whole = String.valueOf(given);
    return whole.substring(0, Math.min(whole.length(), length)).replace('\0', '_');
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

  private static native void publish(String text, long start, long end, boolean onOneThread);
}
