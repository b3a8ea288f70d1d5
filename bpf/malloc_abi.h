// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the `malloc` and `leaks` events share with the recorder.
#pragma once

#include <linux/types.h>

#define MAX_LIVE_BLOCKS 65536

// A sampled block that has not been freed.
struct live_block {
  __u64 image;  // As in sample_record.
  __u64 address;
};

struct malloc_state {
  __u64 stopped;    // Freezes the live blocks of all processes at one moment.
  __u64 untracked;  // Samples whose free would not be seen.
};

// Processes that are no JVMs.
#define CALL_WITHOUT_AGENT 255           // In a sample's detail[1].
#define LARGEST_ALLOCATION (1ULL << 40)  // A larger one fails, and would swamp the totals.

struct native_malloc_config {
  __u32 event;
  __u32 interval;  // Bytes per sample.
};

struct native_malloc_state {
  __u64 running;
  __u64 hits;
};
