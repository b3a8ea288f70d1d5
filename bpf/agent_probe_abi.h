// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the events that a JVM's agent reports share with the recorder.
#pragma once

#include <linux/types.h>

#define PROBE_KINDS 16
#define PROBE_KIND_HEAP 0
#define MAX_TLAB_PROBES 4096

// channel::ProbeCall, and a sample's payload.
struct probe_call {
  __u64 kind, value, duration, id;
  char text[224];
};

struct agent_probe_state {
  __u64 stopped;
  __u64 tlab_interval;
  __u8 event_after[PROBE_KINDS];  // The event that takes each kind, plus one.
};

// Where a uprobe in JDK 8 is. Each function takes a Klass* first.
enum tlab_place {
  AT_NEW_TLAB,      // Then the object, the TLAB's size, the object's size and the Thread.
  AT_OUTSIDE_TLAB,  // Then the object, its size and the Thread.
  AT_TLAB_BYTES,    // Before 8u262, only the size of the TLAB or of the object outside it.
};

struct probed_address {
  __u64 pid;
  __u64 address;
};

// With offsets in JDK 8's Thread.
struct tlab_probe {
  __u32 place;
  __u32 allocated_bytes, tlab_start, tlab_top, tlab_end, desired_words;
};
