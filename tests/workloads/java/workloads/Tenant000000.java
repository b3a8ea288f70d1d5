package workloads;

import java.util.function.Consumer;

/** The template of the classes that Parked loads and unloads. */
public final class Tenant000000 implements Consumer<Runnable> {
  @Override
  public void accept(Runnable sleep) {
    sleep.run();
  }
}
