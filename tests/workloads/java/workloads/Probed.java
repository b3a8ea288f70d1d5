package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

/** Each line of input is "ACTION COUNT", and "done ACTION" answers it. */
public final class Probed {
  private static final int PAGE = 4096;
  private static volatile long sink;
  private static volatile boolean looping;

  public static void main(String[] args) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (int i = 0; i < 200; i++) sink += countedLoop(1000);
    System.out.println("ready");
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] words = line.split(" ");
      int count = Integer.parseInt(words[1]);
      switch (words[0]) {
        case "touch": touchPages(map(words[2], count), count); break;
        case "yield": for (int i = 0; i < count; i++) giveWay(); break;
        case "gc": for (int i = 0; i < count; i++) System.gc(); break;
        case "delay": delaySafepoints(count); break;
        case "exit": System.exit(count); break;
        default: throw new IllegalArgumentException(line);
      }
      System.out.println("done " + words[0]);
    }
  }

  // A private mapping, so that each page written is a fault of its own.
  private static MappedByteBuffer map(String path, int pages) throws Exception {
    try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
      file.setLength((long) pages * PAGE);
      return file.getChannel().map(FileChannel.MapMode.PRIVATE, 0, (long) pages * PAGE);
    }
  }

  private static void touchPages(MappedByteBuffer buffer, int pages) {
    for (int page = 0; page < pages; page++) buffer.put(page * PAGE, (byte) 1);
  }

  private static void giveWay() {
    Thread.yield();
  }

  // With -XX:-UseCountedLoopSafepoints, C2 leaves no poll in it.
  private static long countedLoop(int rounds) {
    long value = 1;
    for (int i = 0; i < rounds; i++) value = value * 31 + (value >>> 7) + i;
    return value;
  }

  private static void pollingLoop() {
    while (looping) sink++;
  }

  private static void delaySafepoints(int count) throws InterruptedException {
    looping = true;
    Thread late = new Thread(() -> { while (looping) sink += countedLoop(50_000_000); }, "late");
    Thread prompt = new Thread(Probed::pollingLoop, "prompt");
    late.start();
    prompt.start();
    for (int i = 0; i < count; i++) {
      Thread.sleep(10);
      System.gc();
    }
    looping = false;
    late.join();
    prompt.join();
  }
}
