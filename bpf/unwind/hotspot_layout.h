// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The HotSpot walker's data: what it knows of a JVM, and what it keeps during a walk.
#pragma once

#include "bpf/abi.h"

// One JVM's addresses and field offsets, read from its own tables.
struct hotspot_layout {
  __u64 call_stub_return;
};

// What carries over from frame to frame. Zero when a walk starts.
struct hotspot_position {
  __u64 thread;
};

// Working space, not cleared between walks: hotspot_begin() resets what must be.
struct hotspot_scratch {
  __u64 last_blob;
};
