package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * Keeps a thread named "parked" asleep at a known stack, and prints that stack as the JVM sees it.
 * Each line of input is a command, and "done N" follows the Nth.
 */
public final class Parked {
  private static final class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  private static final Semaphore WAKE = new Semaphore(0);
  private static Thread parked;
  private static int tenants;
  private static int sum;

  public static void main(String[] args) throws Exception {
    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    out.println("ready");
    for (int count = 1; ; count++) {
      String[] command = in.readLine().split(" ", 2);
      switch (command[0]) {
        case "nested": park(Parked::warmUp); break;
        case "tenant": nextTenant(); break;
        case "thread": start(command[1], Parked::sleepForEver); break;
        case "virtual": parkVirtualThreads(); break;
        case "rename": parked.setName(command[1]); break;
        case "gc": System.gc(); break;
        case "stack": for (Object frame : parked.getStackTrace()) out.println("at " + frame); break;
        default: throw new IllegalArgumentException(command[0]);
      }
      out.println("done " + count);
    }
  }

  private static Thread start(String name, Runnable work) throws InterruptedException {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
    while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
    return thread;
  }

  private static void parkVirtualThreads() throws Exception {
    Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
    for (int i = 0; i < 3; i++) {
      Thread thread = (Thread) start.invoke(null, (Runnable) Parked::sleepForEver);
      while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
    }
  }

  private static void park(Runnable work) throws InterruptedException {
    parked = start("parked", work);
  }

  private static void sleepForEver() {
    while (true) LockSupport.park();
  }

  private static void warmUp() {
    // The last call sleeps, and takes no new branch that would end its compiled code.
    WAKE.release(30_000);
    while (true) outer(1);
  }

  private static void outer(int i) {
    sum++;
    middle(i);
  }

  private static void middle(int i) {
    sum += i;
    // A step of more than 7 lines takes the line table's long form.
    //
    //
    //
    //
    //
    //
    //
    takePermit();
  }

  private static void takePermit() {
    WAKE.acquireUninterruptibly();
  }

  /** Unloads the class that the thread sleeps in, and puts one of the same shape in its place. */
  @SuppressWarnings("unchecked")
  private static void nextTenant() throws Exception {
    if (parked != null) {
      WAKE.release();
      parked.join();
      parked = null;
      for (int i = 0; i < 3; i++) System.gc();
    }
    String classes = System.getProperty("java.class.path");
    byte[] bytes = Files.readAllBytes(Paths.get(classes, "workloads", "Tenant000000.class"));
    String digits = Integer.toString(1_000_000 + ++tenants).substring(1);
    String text = new String(bytes, StandardCharsets.ISO_8859_1).replace("000000", digits);
    Class<?> type = new Loader().define(text.getBytes(StandardCharsets.ISO_8859_1));
    Consumer<Runnable> tenant = (Consumer<Runnable>) type.getConstructor().newInstance();
    park(() -> tenant.accept(WAKE::acquireUninterruptibly));
  }
}
