package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.RandomAccess;
import java.util.function.IntUnaryOperator;

/** Many short calls of every kind, so that most of the time goes to half-built frames. */
final class Calls implements Workload {
  private static final RuntimeException FAILURE = new IllegalStateException();
  private final IntUnaryOperator[] operators = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> -x};
  private final Object[] things = {new ArrayList<Object>(), new HashMap<Object, Object>(), "text"};
  private final Object[] copies = new Object[3];
  private final MethodHandle handle;
  private String text = "a needle in a haystack of some length", word = "stack";
  private int state;

  Calls() throws ReflectiveOperationException {
    MethodType type = MethodType.methodType(int.class, int.class);
    handle = MethodHandles.lookup().findStatic(Calls.class, "twice", type);
  }

  @Override
  public void step() {
    for (int i = 0; i < 64; i++) round(i);
  }

  private void round(int i) {
    state += operators[i & 3].applyAsInt(i);
    state += manyArguments(i, 1, 2, 3, 4, 5, 6, 7, 8);
    state += locked(things[i % 3]);
    System.arraycopy(things, 0, copies, 0, 3);
    copies[0] = new int[i & 7];
    state += (int) Math.log(i + 1) + (int) System.nanoTime();
    state += text.indexOf(word);
    state += Thread.holdsLock(this) ? 1 : 0;
    try {
      state += (int) handle.invokeExact(i);
      if (i % 32 == 0) fail(2);
    } catch (Throwable expected) {
      state++;
    }
  }

  private synchronized int locked(Object thing) {
    return (thing instanceof RandomAccess ? 1 : 0) + (thing instanceof List ? 2 : 0);
  }

  private static int manyArguments(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
    return a + b + c + d + e + f + g + h + i;
  }

  private static int twice(int x) {
    return 2 * x;
  }

  private static void fail(int depth) {
    if (depth == 0) throw FAILURE;
    fail(depth - 1);
  }
}
