package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/**
 * The JVM of tools/stress. Each task has a thread, and must give the results that it gave before
 * "ready". Anything that this prints besides a "done" for each order is a fault.
 *
 * <p>`work` and `stroll` run the tasks, fast or slowly. `check` waits until each has run again, and
 * lets them rest. `unloaded` waits until dropped classes are, `jfr` starts or stops Flight Recorder,
 * and `redefine N` swaps in that edition of a class.
 */
public final class Stressed {
  private static final int VARIANTS = 2;
  private static volatile boolean strolling;
  private static volatile CountDownLatch gate = new CountDownLatch(1);

  interface Task {
    long run(int variant) throws Throwable;
  }

  private static final class Lane extends Thread {
    private final Task task;
    private final int pauseMillis;
    private final long[] expected = new long[VARIANTS];
    volatile long rounds;

    Lane(String name, int pauseMillis, Task task) throws Throwable {
      super(name);
      this.task = task;
      this.pauseMillis = pauseMillis;
      for (int variant = 0; variant < VARIANTS; variant++) expected[variant] = task.run(variant);
      setDaemon(true);
    }

    @Override
    public void run() {
      try {
        for (; ; rounds++) {
          gate.await();
          int variant = (int) (rounds % VARIANTS);
          long result = task.run(variant);
          if (result != expected[variant]) {
            System.out.println(getName() + " gave " + result + ", not " + expected[variant]);
          }
          for (int i = 0; i < (strolling ? 6 : 1); i++) Thread.sleep(pauseMillis);
        }
      } catch (Throwable fault) {
        fault.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
    }
  }

  private static AutoCloseable flightRecording;

  public static void main(String[] args) throws Throwable {
    NativeLibrary.load();
    StressedCode code = new StressedCode();
    List<Lane> lanes = new ArrayList<>();
    lanes.add(new Lane("calls", 20, new StressedTasks.EveryCall()));
    lanes.add(new Lane("allocate", 30, new StressedTasks.Trees()));
    lanes.add(new Lane("throw", 30, StressedTasks::throwAndCatch));
    lanes.add(new Lane("overflow", 150, StressedTasks::overflow));
    lanes.add(new Lane("threads", 60, variant -> StressedTasks.contend(variant, false)));
    lanes.add(new Lane("bytes", 40, new StressedTasks.Bytes()));
    lanes.add(new Lane("blocking", 200, StressedTasks::block));
    lanes.add(new Lane("unload", 60, code::loadAndDrop));
    lanes.add(new Lane("redefine", 200, code::redefine));
    lanes.add(new Lane("deoptimise", 30, code::deoptimise));
    if (StressedTasks.START_VIRTUAL != null) {
      lanes.add(new Lane("virtual", 40, variant -> StressedTasks.contend(variant, true)));
    }
    for (Lane lane : lanes) lane.start();
    System.out.println("ready");

    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("exit"); ) {
      if (order.equals("jfr")) toggleFlightRecorder();
      if (order.equals("unloaded")) code.awaitUnloading();
      if (order.startsWith("redefine ")) code.redefine(Integer.parseInt(order.substring(9)));
      if (order.equals("work") || order.equals("stroll")) {
        strolling = order.equals("stroll");
        gate.countDown();
      }
      if (order.equals("check")) checkAndRest(lanes);
      System.out.println("done");
    }
    System.exit(0);
  }

  private static void checkAndRest(List<Lane> lanes) throws InterruptedException {
    strolling = false;
    gate.countDown();
    long[] before = lanes.stream().mapToLong(lane -> lane.rounds).toArray();
    for (int i = 0; i < before.length; i++) {
      while (lanes.get(i).rounds == before[i]) Thread.sleep(10);
    }
    gate = new CountDownLatch(1);
  }

  // By reflection, since `--release 8` hides the API that JDK 8 has had since update 262.
  private static void toggleFlightRecorder() throws Exception {
    if (flightRecording != null) {
      flightRecording.close();
      flightRecording = null;
      return;
    }
    Class<?> configuration = Class.forName("jdk.jfr.Configuration");
    Class<?> recording = Class.forName("jdk.jfr.Recording");
    Object profile = configuration.getMethod("getConfiguration", String.class).invoke(null, "profile");
    flightRecording = (AutoCloseable) recording.getConstructor(configuration).newInstance(profile);
    recording.getMethod("start").invoke(flightRecording);
  }
}
