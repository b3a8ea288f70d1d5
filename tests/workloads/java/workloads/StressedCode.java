package workloads;

import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.LongUnaryOperator;

/** The tasks of Stressed that take code away from under a profiler. */
final class StressedCode {
  private static final int JVM_IS_EXITING = 112; // JVMTI_ERROR_WRONG_PHASE
  private static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(long.class));
  private static final MethodHandle TARGET = SITE.dynamicInvoker();

  /** Has two editions, which differ in one constant. */
  static final class Redefined {
    static long probedEdition(long x) {
      for (int i = 0; i < 20; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
      return x + "edition-0".hashCode();
    }
  }

  private final Shapes shapes = new Shapes(0);
  private final String redefinedClass;
  private final Set<Class<?>> liveShapes =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
  private int loaded;
  private int currentEdition;
  private int calls;
  private long constant;

  StressedCode() throws IOException {
    String file = Redefined.class.getName().replace('.', '/') + ".class";
    byte[] bytes = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), file));
    redefinedClass = new String(bytes, StandardCharsets.ISO_8859_1);
  }

  long loadAndDrop(int variant) throws ReflectiveOperationException {
    LongUnaryOperator shape = shapes.loadNext();
    liveShapes.add(shape.getClass());
    long x = variant + 1;
    for (int i = 0; i < 100; i++) x = shape.applyAsLong(x);
    if (++loaded % 16 == 0) System.gc();
    return x;
  }

  /** A profiler must keep no class alive. A stack may still hold the last one. */
  void awaitUnloading() throws InterruptedException {
    while (liveShapes.size() > 1) {
      System.gc();
      Thread.sleep(20);
    }
  }

  /** Gives the JVMTI error. */
  private static native int redefineClass(Class<?> type, byte[] bytes);

  long redefine(int variant) throws InterruptedException {
    if (Redefined.probedEdition(0) != ("edition-" + currentEdition).hashCode()) {
      throw new IllegalStateException("a redefinition has been undone");
    }
    currentEdition = variant;
    String edition = redefinedClass.replace("edition-0", "edition-" + variant);
    int error = redefineClass(Redefined.class, edition.getBytes(StandardCharsets.ISO_8859_1));
    if (error == JVM_IS_EXITING) Thread.sleep(Long.MAX_VALUE);
    if (error != 0) throw new IllegalStateException("redefining gave JVMTI error " + error);
    long x = 1;
    for (int i = 0; i < 500; i++) x = Redefined.probedEdition(x);
    return x;
  }

  /** A new target throws away the compiled loop that is running. */
  long deoptimise(int variant) throws Throwable {
    boolean retarget = calls++ % 16 == 0;
    if (calls == 1) retarget();
    long x = variant + 1;
    for (int i = 0; i < 5000; i++) {
      if (i == 2500 && retarget) retarget();
      x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L + ((long) TARGET.invokeExact() - constant);
    }
    return x;
  }

  private void retarget() {
    SITE.setTarget(MethodHandles.constant(long.class, ++constant));
  }
}
