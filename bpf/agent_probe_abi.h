// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the events that a JVM's agent reports share with the recorder.
#pragma once

#include <linux/types.h>

#define PROBE_KINDS 16
#define PROBE_KIND_HEAP 0
#define KEPT_PROBE_CALLS 16384

// channel::ProbeCall. A sample's detail[0] is its call's serial number, and the last
// KEPT_PROBE_CALLS calls are kept.
struct probe_call {
  __u64 kind, value, duration, id;
  char text[224];
};

struct agent_probe_state {
  __u64 calls;
  __u64 stopped;
  __u64 tlab_interval;
  __u8 event_after[PROBE_KINDS];  // The event that takes each kind, plus one.
};

// A uprobe's cookie. JDK 8 passes a Klass* first, and the bytes second or third.
enum probe_place { AT_AGENT, AT_TLAB_BYTES_SECOND, AT_TLAB_BYTES_THIRD };
