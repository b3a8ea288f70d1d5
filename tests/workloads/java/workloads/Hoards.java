package workloads;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Scanner;

/** Usage: workloads.Hoards OTHER_OBJECTS. After a line of input, hoards in five ways. */
public final class Hoards {
  private static final class Other {
    Object next;
  }

  private static final class Listener {
    final byte[] state = new byte[400];
  }

  private static final class Bus {
    final List<Listener> listeners = new ArrayList<>();
  }

  private static final Map<Integer, long[]> ENTRIES = new HashMap<>();
  private static final ThreadLocal<List<int[]>> LOCAL = ThreadLocal.withInitial(ArrayList::new);
  private static final Bus BUS = new Bus();
  private static final List<short[]> CHAIN = new LinkedList<>();
  private static final List<Object> CANARIES = new ArrayList<>();
  private static Other[][] others;
  private static volatile Object garbage;

  public static void main(String[] arguments) throws Exception {
    others = new Other[Integer.parseInt(arguments[0]) / 1000][1000];
    for (Other[] row : others) for (int i = 0; i < row.length; i++) row[i] = new Other();
    System.gc();
    System.out.println("ready");
    new Scanner(System.in).nextLine();
    List<char[]> onStack = new ArrayList<>();
    for (int i = 0; i < 40_000; i++) {
      inMap(i);
      inThreadLocal();
      asListener();
      inChain();
      inVariable(onStack);
    }
    // A concurrent collection may have begun before the last of them, so it takes a second one.
    awaitCollection();
    awaitCollection();
    makeGarbage(100);
    System.out.println("hoarded");
    while (!onStack.isEmpty()) makeGarbage(1);
  }

  /** A canary that is promoted at once would outlive young collections, so there are many. */
  private static void awaitCollection() throws InterruptedException {
    ReferenceQueue<Object> collected = new ReferenceQueue<>();
    while (collected.poll() == null) {
      CANARIES.add(new WeakReference<>(new Object(), collected));
      makeGarbage(1);
    }
  }

  private static void makeGarbage(int megabytes) throws InterruptedException {
    for (int round = 0; round < megabytes; round++) {
      for (int i = 0; i < 1000; i++) garbage = new byte[1000];
      Thread.sleep(5);
    }
  }

  private static void inMap(int key) { ENTRIES.put(key, new long[50]); }
  private static void inThreadLocal() { LOCAL.get().add(new int[100]); }
  private static void asListener() { BUS.listeners.add(new Listener()); }
  private static void inChain() { CHAIN.add(new short[200]); }
  private static void inVariable(List<char[]> list) { list.add(new char[200]); }
}
