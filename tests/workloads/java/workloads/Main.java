package workloads;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** Usage: workloads.Main NAME[,NAME...] [SECONDS]. See the README for its orders. */
public final class Main {
  private static final long WARM_UP_NANOS = 100_000_000;
  private static final long TURN_NANOS = 50_000_000;
  private static volatile boolean stopped;
  private static volatile boolean roundOrdered;

  public static void main(String[] args) throws Exception {
    List<Runner> runners = new ArrayList<>();
    for (String name : args[0].split(",")) runners.add(new Runner(name, create(name)));
    double seconds = args.length > 1 ? Double.parseDouble(args[1]) : 120;

    Thread listener = new Thread(Main::awaitStop, "stdin");
    listener.setDaemon(true);
    listener.start();

    for (Runner runner : runners) runner.takeTurn(WARM_UP_NANOS);
    for (Runner runner : runners) runner.usedNanos = 0;
    System.out.println("ready");

    // The threads take turns, so that any number of them needs one core and each gets its share.
    long end = System.nanoTime() + (long) (seconds * 1e9);
    Comparator<Runner> byTimeUsed = Comparator.comparingLong(runner -> runner.usedNanos);
    while (!stopped && System.nanoTime() < end) {
      Collections.min(runners, byTimeUsed).takeTurn(TURN_NANOS);
      if (!roundOrdered) continue;
      roundOrdered = false;
      for (Runner runner : runners) runner.takeTurn(TURN_NANOS);
      System.out.println("round");
    }
    for (Runner runner : runners) runner.workload.printFindings();
    System.exit(0);
  }

  private static void awaitStop() {
    try {
      BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
      String order;
      while ("round".equals(order = orders.readLine())) roundOrdered = true;
      stopped = "stop".equals(order);
    } catch (IOException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Workload create(String name) throws Exception {
    switch (name) {
      case "allocate": return new Allocate();
      case "arraycopy": return new ArrayCopy();
      case "blocking": return new Blocking();
      case "callback": return new Callback();
      case "calls": return new Calls();
      case "churn": return new Shapes(1000);
      case "database": return new Database();
      case "dispatch": return new Dispatch();
      case "events": return Events::mix;
      case "foreign": return new Foreign();
      case "inflate": return new Inflate();
      case "javac": return new Javac();
      case "jni": return new JniCalls();
      case "override": return new Overrides();
      case "recursion": return new Recursion();
      case "server": return new Server();
      case "socket": return new SocketRead();
      case "split": return new Split();
      case "text": return new Text();
      case "traces": return new Traces();
      case "unload": return new Shapes(0);
      case "virtual": return new Virtual();
      default: throw new IllegalArgumentException("no workload " + name);
    }
  }
}
