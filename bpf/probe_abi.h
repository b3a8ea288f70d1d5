// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder shares with the programs of counters, tracepoints and probes.
#pragma once

#include <linux/types.h>

enum recording_limit { RECORD_ALWAYS, RECORD_IN_WINDOWS, RECORD_NEVER };

struct probe_config {
  __u64 every;     // Hits per sample, at least.
  __u64 interval;  // Nanoseconds between one CPU's samples, once its burst is spent.
  __u64 burst;     // Samples that a CPU may take at any rate.
  __u32 event;
  __u32 own_pid;
  __u32 command_pid;  // Until its exec it runs our code, not the user's.
  __u32 cpus;
};

// Counts the hits on one CPU. A sample's detail[0] is `total` with its own hit, and detail[1] the
// slot, so the recorder can give each sample the hits that were passed over after it.
struct hit_slot {
  __u64 total;          // In the event's unit.
  __u64 sampled_total;  // `total` at the last sample.
  __u64 hits;
  __u64 thinned;  // Hits that `every` would have sampled.
  __u64 to_skip;  // For `every`.
  __u64 to_thin;  // For the budget.
  __u64 run;      // Hits that were due a sample since the last one.
  __u64 sampled_at;
  __u64 due;        // When its samples so far would have ended, at one per interval.
  __u64 unused[7];  // So that no two CPUs share a cache line.
};
