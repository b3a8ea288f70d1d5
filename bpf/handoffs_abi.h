// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A Java thread wakes another because it has released a lock, or completed a future.
#pragma once

#include "bpf/sampler_abi.h"

#define HANDOFF_RING_BYTES (4 << 20)

// Of a class whose objects threads park on.
enum blocker_role { BLOCKER_OTHER, BLOCKER_LOCK, BLOCKER_FUTURE };

struct blocker_class {
  __u64 process_key;
  __u64 class_word;
};

// In memory that the recorder maps.
struct handoff_control {
  __u64 wants_locks;
  __u64 wants_futures;
  __u64 walk_every;  // Of the time for which a lock is held.
  __u64 last_loss;   // When the ring was last full.
};

struct handoff {
  __u64 time;
  __u64 process_key;
  struct awaited awaited;
  __u64 busy_since;  // When the waker was last woken from waiting for anything else, or 0.
  __u64 virtual_id;  // The waker's, as are the next two.
  __u32 tid;
  __u32 inner_tid;
  __u32 sleeper;  // Its tid.
  __u32 sleeper_inner_tid;
};

// As detail[1] of a sample that has a lock in detail[0], and the time of its handoff.
#define STACK_OF_RELEASE 2
