package workloads;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Makes memory resident, for each line "ORDER MEGABYTES". See the README. */
public final class Resident {
  private static final int MEGABYTE = 1 << 20;
  private static final List<Object> KEPT = new ArrayList<>();
  private static final AtomicLong LONGEST_CALL = new AtomicLong();
  private static volatile Object garbage;

  static native long malloc(int size);
  static native void free(long block);
  static native void map(int size, int kind);
  static native void clear(long address, int size);
  static native void useStack(int size);
  static native void protect();

  public static void main(String[] arguments) throws Exception {
    NativeLibrary.load();
    Scanner orders = new Scanner(System.in);
    System.out.println("ready");
    while (orders.hasNext()) {
      obey(orders.next(), orders.nextInt());
      System.out.println("done " + LONGEST_CALL.getAndSet(0));
    }
  }

  private static void obey(String order, int count) throws Exception {
    switch (order) {
      case "heap": for (int i = 0; i < count * 16; i++) KEPT.add(new byte[65_520]); break;
      case "garbage": for (int i = 0; i < count * 1024; i++) garbage = new byte[1000]; break;
      case "collect": System.gc(); break;
      case "classes": loadClasses(count); break;
      case "code": touchCodeCache(count * MEGABYTE); break;
      case "threads": startThreads(count, MEGABYTE - 50_000); break;
      case "idlers": startThreads(count, 0); break;
      case "direct": for (int i = 0; i < count; i++) keepBuffer(); break;
      case "malloc": for (int i = 0; i < count * 16; i++) malloc(65_520); break;
      case "large": for (int i = 0; i < count / 40; i++) malloc(40 * MEGABYTE); break;
      case "fragments": leaveGaps(count * 16); break;
      case "inflaters": keepInflaters(count * 26); break;
      case "mmap": mapWritten(count); break;
      case "shared": map(count * MEGABYTE, 1); break;
      case "populate": mapPopulated(count); break;
      case "mremap": mapAndMove(count); break;
      case "zeros": map(count * MEGABYTE, 4); break;
      case "file": mapFile(count * MEGABYTE); break;
      case "protect": start(Resident::protectForEver, "protecting"); break;
      default: throw new IllegalArgumentException(order);
    }
  }

  private static void keepBuffer() { KEPT.add(ByteBuffer.allocateDirect(MEGABYTE)); }
  private static void mapWritten(int count) { for (int i = 0; i < count; i++) map(MEGABYTE, 0); }
  private static void mapPopulated(int count) { map(count * MEGABYTE, 2); }
  private static void mapAndMove(int count) { map(count * MEGABYTE, 3); }

  private static void start(Runnable work, String name) {
    Thread thread = new Thread(null, work, name, 2 * MEGABYTE);
    thread.setDaemon(true);
    thread.start();
  }

  private static void startThreads(int count, int depth) throws InterruptedException {
    Semaphore started = new Semaphore(0);
    for (int i = 0; i < count; i++) {
      start(() -> {
        useStack(depth);
        started.release();
        while (true) LockSupport.park();
      }, "member-of-a-large-pool-" + i);
    }
    started.acquire(count);
  }

  private static void protectForEver() {
    while (true) {
      long start = System.nanoTime();
      protect();
      LONGEST_CALL.accumulateAndGet(System.nanoTime() - start, Math::max);
    }
  }

  private static void leaveGaps(int count) {
    long[] blocks = new long[count + count / 50];
    for (int i = 0; i < blocks.length; i++) blocks[i] = malloc(65_520);
    for (int i = 0; i < blocks.length; i++) if ((blocks.length - 1 - i) % 50 != 0) free(blocks[i]);
  }

  /** Each has 40 KB once it has filled its window. */
  private static void keepInflaters(int count) throws Exception {
    byte[] plain = new byte[40_000];
    byte[] packed = new byte[1000];
    Deflater deflater = new Deflater();
    deflater.setInput(new byte[80_000]);
    deflater.finish();
    deflater.deflate(packed);
    deflater.end();
    for (int i = 0; i < count; i++) {
      Inflater inflater = new Inflater();
      inflater.setInput(packed);
      inflater.inflate(plain);
      KEPT.add(inflater);
    }
  }

  private static void mapFile(int size) throws Exception {
    File path = File.createTempFile("resident", ".bin");
    try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
      Files.delete(path.toPath());
      KEPT.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, size).load());
    }
  }

  /** Its unused end, which must be committed. */
  private static void touchCodeCache(int size) throws Exception {
    for (String line : Files.readAllLines(Paths.get("/proc/self/maps"))) {
      String[] words = line.split("[- ]");
      if (!words[2].equals("rwxp")) continue;
      long end = Long.parseLong(words[1], 16);
      if (end - Long.parseLong(words[0], 16) > size) clear(end - size, size);
    }
  }

  private static void loadClasses(int count) throws Exception {
    byte[] bytes = classOfAMegabyte();
    for (int i = 0; i < count; i++) {
      KEPT.add(new ClassLoader() {
        Class<?> define() { return defineClass("Large", bytes, 0, bytes.length); }
      }.define());
    }
  }

  private static byte[] classOfAMegabyte() throws Exception {
    int methods = 16;
    int codeSize = 65_000;
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeLong(0xCAFEBABE_0000_0034L);
    out.writeShort(7 + methods);
    List<String> texts = new ArrayList<>();
    for (String text : "Large java/lang/Object ()V Code".split(" ")) texts.add(text);
    for (int i = 0; i < methods; i++) texts.add("m" + i);
    out.write(new byte[] {7, 0, 3, 7, 0, 4}); // The two classes.
    for (String text : texts) {
      out.write(1);
      out.writeUTF(text);
    }
    for (int number : new int[] {0x21, 1, 2, 0, 0, methods}) out.writeShort(number);
    for (int i = 0; i < methods; i++) {
      for (int number : new int[] {9, 7 + i, 5, 1, 6}) out.writeShort(number);
      for (int number : new int[] {12 + codeSize, 0, codeSize}) out.writeInt(number);
      out.write(new byte[codeSize - 1]);
      out.write(new byte[] {(byte) 0xB1, 0, 0, 0, 0}); // A return, and no tables.
    }
    out.writeShort(0);
    return bytes.toByteArray();
  }
}
