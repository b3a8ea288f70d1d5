package workloads;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.function.LongUnaryOperator;

/**
 * Loads classes of one shape without end, and runs each until it is compiled. Their metadata and
 * code have equal sizes, so they take each other's addresses. A wrong name shows, because class
 * ShapeN is only ever called by lane(N mod 7) and only ever calls its own leafN.
 */
final class Shapes implements Workload {
  private static final class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  private final String template;
  private final int keep;
  private final Queue<Object> kept = new ArrayDeque<>();
  private int serial;
  private long state = 1;

  /** The newest `keep` classes stay loaded, so that their cold code has to be flushed. */
  Shapes(int keep) throws IOException {
    this.keep = keep;
    String classes = System.getProperty("java.class.path");
    byte[] bytes = Files.readAllBytes(Paths.get(classes, "workloads", "Shape000000.class"));
    template = new String(bytes, StandardCharsets.ISO_8859_1);
  }

  LongUnaryOperator loadNext() throws ReflectiveOperationException {
    String digits = Integer.toString(1_000_000 + ++serial).substring(1);
    byte[] bytes = template.replace("000000", digits).getBytes(StandardCharsets.ISO_8859_1);
    return (LongUnaryOperator) new Loader().define(bytes).getConstructor().newInstance();
  }

  @Override
  public void step() throws ReflectiveOperationException {
    LongUnaryOperator shape = loadNext();
    for (int i = 0; i < 10_000; i++) state = callInLane(serial % 7, shape, state);

    kept.add(shape);
    if (kept.size() > keep) kept.remove();
    if (keep == 0 && serial % 25 == 0) System.gc();
  }

  private static long callInLane(int lane, LongUnaryOperator shape, long x) {
    switch (lane) {
      case 0: return lane0(shape, x);
      case 1: return lane1(shape, x);
      case 2: return lane2(shape, x);
      case 3: return lane3(shape, x);
      case 4: return lane4(shape, x);
      case 5: return lane5(shape, x);
      default: return lane6(shape, x);
    }
  }

  private static long lane0(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane1(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane2(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane3(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane4(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane5(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
  private static long lane6(LongUnaryOperator shape, long x) { return shape.applyAsLong(x); }
}
