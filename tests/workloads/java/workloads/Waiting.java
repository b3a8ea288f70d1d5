package workloads;

import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * Usage: workloads.Waiting THREAD... Each thread waits in its own way. The line "go" on standard
 * input starts what is measured, and any other prints the findings.
 */
public final class Waiting {
  private static final long MILLISECOND = 1_000_000;
  private static final Semaphore GO = new Semaphore(0);
  private static final LongAdder FIRST_PHASE = new LongAdder(), LAST_PHASE = new LongAdder();
  private static volatile long restedNanos, computedNanos, sink;

  private interface Body {
    void run() throws Exception;
  }

  public static void main(String[] args) throws Exception {
    for (String name : args) start(name);
    Thread.sleep(100);
    System.out.println("ready");
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    while ("go".equals(in.readLine())) {
      restedNanos = computedNanos = 0;
      GO.release();
    }
    System.out.println("rested " + restedNanos + "\ncomputed " + computedNanos);
    System.exit(0);
  }

  private static void start(String name) throws Exception {
    if (name.equals("duty")) {
      loop(name, Waiting::oneCycle);
    } else if (name.equals("parked")) {
      loop(name, Waiting::parkForEver);
    } else if (name.equals("spinning")) {
      loop(name, () -> compute(100 * MILLISECOND));
    } else if (name.equals("mixed")) {
      loop(name, Waiting::waitShortAndLong);
    } else if (name.equals("crowd")) {
      for (int i = 0; i < 2000; i++) loop("crowd-" + i, Waiting::waitAtRandom);
    } else if (name.equals("brief")) {
      loop("starter", Waiting::startBriefThreads);
    } else if (name.equals("patient")) {
      Socket[] ends = connect(name);
      ends[0].setSoTimeout(3_600_000);
      loop(name, () -> readStarved(ends));
    } else if (name.equals("pool")) {
      Executors.newSingleThreadExecutor(task -> new Thread(task, name)).submit(() -> {}).get();
    } else if (name.equals("fed")) {
      Socket[] ends = connect(name);
      loop(name, () -> readFed(ends[0]));
      loop("feeder", () -> feed(ends[1]));
    } else if (name.equals("starved") || name.equals("impatient")) {
      Socket[] ends = connect(name);
      if (name.equals("impatient")) ends[0].setSoTimeout(50);
      loop(name, () -> readStarved(ends));
    } else if (name.startsWith("/")) {
      loop("writer", () -> writeFile(name));
    } else {
      for (int i = 0; i < Integer.parseInt(name); i++) loop("idle-" + i, Waiting::parkForEver);
    }
  }

  private static void loop(String name, Body body) {
    Runnable forEver =
        () -> {
          try {
            while (true) body.run();
          } catch (Exception e) {
            throw new IllegalStateException(e);
          }
        };
    new Thread(forEver, name).start();
  }

  private static Socket[] connect(String name) throws IOException {
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      System.out.println(name + " port " + server.getLocalPort());
      return new Socket[] {
        new Socket(server.getInetAddress(), server.getLocalPort()), server.accept()
      };
    }
  }

  private static void oneCycle() throws InterruptedException {
    long start = System.nanoTime();
    rest();
    long middle = System.nanoTime();
    compute(10 * MILLISECOND);
    restedNanos += middle - start;
    computedNanos += System.nanoTime() - middle;
  }

  private static void rest() throws InterruptedException {
    Thread.sleep(30);
  }

  private static void compute(long nanos) {
    for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
      for (int i = 0; i < 1000; i++) sink += i;
    }
  }

  // All stop at one place, with one stack pointer.
  private static void waitShortAndLong() {
    GO.acquireUninterruptibly();
    long start = System.nanoTime();
    long inLongWaits = 0;
    for (int round = 0; round < 5; round++) {
      for (int i = 0; i < 299; i++) shortWait();
      long before = System.nanoTime();
      longWait();
      inLongWaits += System.nanoTime() - before;
    }
    long all = System.nanoTime() - start;
    System.out.println("long " + inLongWaits + "\nmixed " + all);
  }

  private static void longWait() {
    LockSupport.parkNanos(300 * MILLISECOND);
  }

  private static void shortWait() {
    LockSupport.parkNanos(MILLISECOND / 4);
  }

  private static void waitAtRandom() {
    LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(2000 * MILLISECOND));
  }

  // Each lives for a few periods, and all its waits are shorter than one.
  private static void startBriefThreads() throws InterruptedException {
    GO.acquire();
    for (int i = 0; i < 500; i++) {
      Thread thread = new Thread(Waiting::liveBriefly, "brief");
      thread.start();
      if (i % 2 == 1) thread.join();
    }
    Thread.sleep(200);
    System.out.println("first " + FIRST_PHASE + "\nlast " + LAST_PHASE + "\nall ended");
  }

  private static void liveBriefly() {
    long start = System.nanoTime();
    for (int i = 0; i < 10; i++) firstPhase();
    long middle = System.nanoTime();
    for (int i = 0; i < 5; i++) lastPhase();
    FIRST_PHASE.add(middle - start);
    LAST_PHASE.add(System.nanoTime() - middle);
  }

  private static void firstPhase() {
    LockSupport.parkNanos(MILLISECOND);
  }

  private static void lastPhase() {
    LockSupport.parkNanos(MILLISECOND);
  }

  private static void parkForEver() {
    LockSupport.park();
  }

  private static void feed(Socket socket) throws IOException, InterruptedException {
    socket.getOutputStream().write(new byte[1000]);
    Thread.sleep(10);
  }

  private static void readFed(Socket socket) throws IOException {
    sink += socket.getInputStream().read(new byte[1000]);
    compute(2 * MILLISECOND);
  }

  // It holds both ends, so that neither is collected and closed.
  private static void readStarved(Socket[] ends) throws IOException {
    try {
      sink += ends[0].getInputStream().read();
    } catch (SocketTimeoutException expected) {
      sink += ends.length;
    }
  }

  private static void writeFile(String path) throws IOException, InterruptedException {
    GO.acquire();
    try (FileOutputStream out = new FileOutputStream(path)) {
      for (int i = 0; i < 25; i++) out.write(new byte[12345]);
    }
    System.out.println("written");
  }
}
