package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Has a running compiled frame, with methods inlined in it, deoptimised again and again. */
public final class Deoptimized {
  private static final MutableCallSite SITE = new MutableCallSite(constant(0));
  private static final MethodHandle CURRENT = SITE.dynamicInvoker();

  public static void main(String[] args) throws Throwable {
    System.out.println("ready");
    for (int round = 1; ; round++) {
      for (int i = 0; i < 2000; i++) outer(0);
      descend(round % 7, round);
    }
  }

  static MethodHandle constant(int value) { return MethodHandles.constant(int.class, value); }
  static int descend(int depth, int round) throws Throwable {
    return depth == 0 ? outer(round) : descend(depth - 1, round) + 1;
  }
  static int outer(int round) throws Throwable { return middle(round) + 1; }
  static int middle(int round) throws Throwable { return inner(round) + 1; }
  static int inner(int round) throws Throwable {
    change(round);
    return (int) CURRENT.invokeExact();
  }

  /** Not to be inlined. */
  static void change(int round) {
    if (round != 0) SITE.setTarget(constant(round));
  }
}
