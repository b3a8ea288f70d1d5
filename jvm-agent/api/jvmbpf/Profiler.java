package jvmbpf;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Profiles this JVM from inside, as in a test or a benchmark.
 *
 * <pre>{@code
 * Profiler.start();
 * work();
 * Profiler.stop();
 * Profiler.dump("work.html");
 * }</pre>
 *
 * <p>The work is done by the program {@code jvmbpf}, as a child process. It is the one that the
 * system property {@code jvmbpf.program} names, or else the one beside this jar or on the PATH. When
 * it fails, these methods throw {@link UncheckedIOException} with its message.
 */
public final class Profiler {
  private static final long SPAN_PATIENCE_NANOS = 3_000_000_000L;

  private static List<String> options; // Null before the first start.
  private static Program recorder; // Null while stopped.
  // One recording for each start or resume, so that nothing runs in between.
  private static final List<File> parts = new ArrayList<>();
  private static File directory;

  private Profiler() {}

  /**
   * Forgets what was recorded before, and returns once sampling has begun.
   *
   * @param options those of {@code jvmbpf record}, a word each, as in {@code start("-F", "999")}
   * @throws IllegalStateException if it is recording already
   */
  public static synchronized void start(String... options) {
    if (recorder != null) throw new IllegalStateException("jvmbpf is recording already");
    for (File part : parts) part.delete();
    parts.clear();
    Profiler.options = Arrays.asList(options.clone());
    resume();
  }

  /** Stops sampling, and keeps what was recorded. Does nothing if it is stopped. */
  public static synchronized void stop() {
    Program ending = recorder;
    recorder = null;
    if (ending != null) ending.finish();
  }

  /**
   * Adds to what was recorded, with the options of {@link #start}. Does nothing if it is recording.
   *
   * @throws IllegalStateException if it was never started
   */
  public static synchronized void resume() {
    if (options == null) throw new IllegalStateException("call Profiler.start() first");
    if (recorder != null) return;
    File part = new File(directory(), parts.size() + ".data");
    part.deleteOnExit();
    List<String> words = new ArrayList<>(Arrays.asList("record", "--driven", "--spans"));
    words.addAll(Arrays.asList("-p", ownPid()));
    words.addAll(options);
    words.addAll(Arrays.asList("-o", part.getPath()));
    Program started = Program.start(words);
    started.awaitLine("recording");
    recorder = started;
    parts.add(part);
    awaitSpans();
  }

  /**
   * Writes all that was recorded since {@link #start}. If it is recording, that pauses for a moment
   * and goes on.
   *
   * @param file gets a report if its extension names one, as {@code .html} or {@code .jfr} do, and
   *     otherwise a recording for {@code jvmbpf report}
   * @throws IllegalStateException if nothing was recorded
   */
  public static synchronized void dump(String file) {
    if (parts.isEmpty()) throw new IllegalStateException("call Profiler.start() first");
    List<String> words = new ArrayList<>(Arrays.asList("merge", "-o", new File(file).getAbsolutePath()));
    for (File part : parts) words.add(part.getPath());
    boolean wasRecording = recorder != null;
    stop();
    if (wasRecording) resume();
    Program.start(words).finish();
  }

  // With BPF, sampling begins a little before the agent is on.
  private static void awaitSpans() {
    long start = System.nanoTime();
    while (!Span.areRecorded() && System.nanoTime() - start < SPAN_PATIENCE_NANOS) {
      LockSupport.parkNanos(2_000_000);
    }
  }

  private static File directory() {
    try {
      if (directory == null || !directory.isDirectory()) {
        directory = Files.createTempDirectory("jvmbpf").toFile();
        directory.deleteOnExit();
      }
      return directory;
    } catch (IOException e) {
      throw new UncheckedIOException("jvmbpf needs a directory in java.io.tmpdir", e);
    }
  }

  private static String ownPid() {
    try {
      return new File("/proc/self").getCanonicalFile().getName();
    } catch (IOException e) {
      throw new UncheckedIOException("jvmbpf needs /proc", e);
    }
  }
}
