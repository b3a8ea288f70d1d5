package workloads;

/** Work whose right profile is known. */
interface Workload {
  /** Does a little of it, mostly about a millisecond. */
  void step() throws Throwable;

  /** Prints what the workload observed, if anything. */
  default void printFindings() {}
}
