package workloads;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.LongUnaryOperator;

/** Usage: workloads.Crowd THREADS CLASSES. The threads take turns at calling every class. */
public final class Crowd {
  private static final Semaphore TURN = new Semaphore(1, true);
  private static final List<LongUnaryOperator> SHAPES = new ArrayList<>();
  private static long state = 1;

  public static void main(String[] args) throws Exception {
    Shapes maker = new Shapes(0);
    while (SHAPES.size() < Integer.parseInt(args[1])) SHAPES.add(maker.loadNext());
    TURN.acquire();
    for (int i = 0; i < Integer.parseInt(args[0]); i++) {
      Thread thread = new Thread(Crowd::work, "crowd-" + i);
      thread.setDaemon(true);
      thread.start();
    }
    TURN.release();
    System.out.println("ready");
    System.in.read();
  }

  private static void work() {
    while (true) {
      TURN.acquireUninterruptibly();
      for (int i = 0; i < 10_000; i++) state = SHAPES.get(i % SHAPES.size()).applyAsLong(state);
      TURN.release();
    }
  }
}
