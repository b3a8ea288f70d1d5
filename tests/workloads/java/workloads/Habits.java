package workloads;

import java.io.*;
import java.lang.invoke.*;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.nio.channels.FileChannel;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.locks.*;
import java.util.function.IntFunction;
import java.util.logging.*;
import java.util.regex.Pattern;
import java.util.zip.Deflater;
import javax.xml.parsers.SAXParserFactory;
import org.xml.sax.Attributes;
import org.xml.sax.helpers.DefaultHandler;

/**
 * Usage: workloads.Habits MILLISECONDS METHOD[*CALLS]... On a line of input, calls each method by
 * reflection on a thread of its name, for so much CPU time or so often. Then it prints "done".
 */
public final class Habits {
  private static final Pattern WORDS = Pattern.compile("(\\w+\\s?)+;");
  private static final Logger LOG = Logger.getLogger("shop");
  private static final byte[] TEXT = new Random(1).ints(4000, 0, 5000).boxed()
      .collect(StringBuilder::new, StringBuilder::append, StringBuilder::append).toString().getBytes();
  private static final Object[] SLOTS = new Object[1024];
  private static final Long[] KEYS = new Long[20_000];
  private static final Map<Clash, Object> CLASHES = new HashMap<>();
  private static final MutableCallSite SITE = new MutableCallSite(Deoptimized.constant(0));
  private static final MethodHandle CURRENT = SITE.dynamicInvoker();
  private static final List<Object> KEPT = new ArrayList<>();
  private static final Object STOCK = new Object(), PRICES = new Object();
  private static volatile long sum;
  private static volatile Object last;

  public static void main(String[] args) throws Exception {
    LOG.setUseParentHandlers(false);
    LOG.addHandler(new StreamHandler(new FileOutputStream("/dev/null"), new SimpleFormatter()));
    for (int i = 0; i < KEYS.length; i++) KEYS[i] = i * 7919L;
    for (int i = 0; i < 200; i++) CLASHES.put(new Clash(i), TEXT);
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    orders.readLine();
    long nanos = Long.parseLong(args[0]) * 1_000_000;
    for (String order : Arrays.copyOfRange(args, 1, args.length)) {
      String name = order.split("\\*")[0];
      int calls = name.equals(order) ? 0 : Integer.parseInt(order.substring(name.length() + 1));
      Method habit = Habits.class.getDeclaredMethod(name);
      Thread thread = new Thread(() -> {
        try {
          for (int i = 0; calls == 0 ? threads.getCurrentThreadCpuTime() < nanos : i < calls; i++) {
            habit.invoke(null);
          }
        } catch (ReflectiveOperationException e) {
          e.printStackTrace();
          System.exit(1);
        }
      }, name);
      thread.start();
      thread.join();
    }
    System.out.println("done");
    orders.readLine();
  }

  /** The healthy one. */
  static void compute() {
    long x = sum | 1;
    for (int i = 0; i < 200_000; i++) x = x * 31 + (x >>> 7);
    sum = x;
  }

  /** Healthy too: its time is under a parser's frames, but in its own code. */
  static void handleElements() throws Exception {
    SAXParserFactory.newInstance().newSAXParser().parse(new ByteArrayInputStream("<a/>".getBytes()),
        new DefaultHandler() {
          @Override
          public void startElement(String uri, String local, String name, Attributes attributes) {
            for (int i = 0; i < 1000; i++) compute();
          }
        });
  }

  static void compileRegex() {
    for (int i = 0; i < 200; i++) last = "a".replaceAll("(?i)[b-f]+\\d{2,4}(x|yz)*@\\w+\\.(com|org)", "");
  }

  static void matchRegex() {
    for (int i = 0; i < 20; i++) last = WORDS.matcher("some words and no end").find();
  }

  static void box() {
    for (int i = 1000; i < 100_000; i++) SLOTS[i & 1023] = (long) i;
  }

  static void log() {
    for (int i = 0; i < 20; i++) LOG.log(Level.INFO, "order {0} was paid", i);
  }

  static void print() throws Exception {
    try (PrintStream out = new PrintStream(new FileOutputStream("/dev/null"), true)) {
      for (int i = 0; i < 500; i++) out.println("paid");
    }
  }

  static void reflect() throws Exception {
    for (int i = 0; i < 2000; i++) last = Clash.class.getDeclaredMethod("hashCode").invoke(new Clash(i));
  }

  static void resize() {
    Map<Long, Long> map = new HashMap<>(2, 0.05f);
    for (Long key : KEYS) map.put(key, key);
    last = map;
  }

  static void collide() {
    for (int i = 0; i < 1000; i++) last = CLASHES.get(new Clash(i));
  }

  static void scan() {
    for (int i = 0; i < 20; i++) last = Arrays.asList(KEYS).contains(-1L);
  }

  static void format() {
    for (int i = 0; i < 200; i++) last = String.format("%d of %s at %.2f", i, "tea", 1.5);
  }

  static void concatenate() {
    String all = "";
    for (int i = 0; i < 2000; i++) all += "one more";
    last = all;
  }

  static void serialize() throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    new ObjectOutputStream(bytes).writeObject(Arrays.copyOf(KEYS, 500));
    last = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  static void parseXml() throws Exception {
    SAXParserFactory.newInstance().newSAXParser()
        .parse(new ByteArrayInputStream("<a><b c='d'/></a>".getBytes()), new DefaultHandler());
  }

  static void compress() {
    Deflater deflater = new Deflater(9);
    deflater.setInput(TEXT);
    deflater.finish();
    sum = deflater.deflate(new byte[TEXT.length]);
    deflater.end();
  }

  static void digest() throws Exception {
    for (int i = 0; i < 50; i++) last = MessageDigest.getInstance("SHA-512").digest(TEXT);
  }

  static void seekClasses() {
    for (int i = 0; i < 20; i++) {
      try {
        Class.forName("shop.Missing" + i);
      } catch (ClassNotFoundException expected) {
        last = expected;
      }
    }
  }

  static void defineClasses() {
    last = java.lang.reflect.Proxy.newProxyInstance(new ClassLoader() {}, new Class<?>[] {Runnable.class}, (a, b, c) -> null);
  }

  static void walkStack() {
    for (int i = 0; i < 50; i++) last = Thread.currentThread().getStackTrace();
  }

  static void fail() {
    for (int i = 0; i < 200; i++) last = new IllegalStateException();
  }

  static void finalizeMany() {
    for (int i = 0; i < 1000; i++) last = new Mortal();
  }

  static void intern() {
    for (int i = 0; i < 1000; i++) last = new String(TEXT, i, 40).intern();
  }

  static void startThreads() throws Exception {
    Thread thread = new Thread(() -> sum++, "brief");
    thread.start();
    thread.join();
  }

  static void startProcesses() throws Exception { new ProcessBuilder("true").start().waitFor(); }

  static void lock() {
    Lock lock = new ReentrantLock();
    last = lock;
    for (int i = 0; i < 20_000; i++) {
      lock.lock();
      lock.unlock();
    }
  }

  /** Two monitors of one class, of which the first is taken in two methods. */
  static void contend() throws Exception {
    together(6, i -> () -> {
      for (int turn = 0; turn < 30; turn++) {
        if (i < 2) take();
        else if (i < 4) give();
        else price();
      }
    });
  }

  static void take() { synchronized (STOCK) { LockSupport.parkNanos(5_000_000); } }
  static void give() { synchronized (STOCK) { LockSupport.parkNanos(5_000_000); } }
  static void price() { synchronized (PRICES) { LockSupport.parkNanos(20_000_000); } }

  static void crowd() throws Exception {
    together(16, i -> () -> {
      for (int turn = 0; turn < 100; turn++) compute();
    });
  }

  private static void together(int count, IntFunction<Runnable> work) throws Exception {
    Thread[] threads = new Thread[count];
    for (int i = 0; i < count; i++) (threads[i] = new Thread(work.apply(i), "worker-" + i)).start();
    for (Thread thread : threads) thread.join();
  }

  static void nap() {
    for (int i = 0; i < 20; i++) LockSupport.parkNanos(1);
  }

  static void allocateHuge() { last = new byte[3 << 20]; }

  static void deoptimize() throws Throwable {
    for (int i = 0; i < 20; i++) follow(0);
    follow((int) ++sum);
  }

  static void follow(int next) throws Throwable {
    for (int i = 0; i < 1000; i++) SLOTS[0] = (int) CURRENT.invokeExact() == 0 ? TEXT : null;
    if (next != 0) SITE.setTarget(Deoptimized.constant(next));
  }

  static void collect() { System.gc(); }

  static void dumpThreads() { last = Thread.getAllStackTraces(); }

  /** Keeps all but a little of the heap, and goes on allocating. */
  static void fillHeap() {
    if (KEPT.isEmpty()) {
      try {
        while (true) KEPT.add(new byte[10_000]);
      } catch (OutOfMemoryError full) {
        for (int i = KEPT.size() / 20; i > 0; i--) KEPT.remove(KEPT.size() - 1);
      }
    }
    for (int i = 0; i < 200; i++) SLOTS[i & 63] = new byte[10_000];
  }

  static void sync() throws Exception {
    File file = File.createTempFile("habits", null);
    try (FileOutputStream out = new FileOutputStream(file); FileChannel channel = out.getChannel()) {
      out.write(TEXT);
      channel.force(true);
    }
    file.delete();
  }

  private static final class Clash {
    private final int id;

    Clash(int id) { this.id = id; }
    @Override public int hashCode() { return 1; }
    @Override public boolean equals(Object other) { return ((Clash) other).id == id; }
  }

  private static final class Mortal {
    @Override protected void finalize() { sum++; }
  }
}
