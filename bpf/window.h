// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Whether a process is between two functions: those of --begin and --end, or of a safepoint.
#pragma once

#include "bpf/probe_abi.h"
#include "bpf/task.h"

#define MAX_WINDOWS 1024  // More than there can be processes with uprobes.

struct window {
  __u64 opened_at;  // 0 while it is closed.
  __u64 opener;     // That thread's id.
};

RECENT_VALUES(windows, struct task_key, struct window, MAX_WINDOWS);
SHARED_ARRAY(window_limit, __u32, 1);  // enum recording_limit.

static __always_inline struct window* open_window_of(struct task_struct* task) {
  const struct task_key process = key_of(READ(task, group_leader));
  struct window* window = bpf_map_lookup_elem(&windows, &process);
  return window && window->opened_at ? window : NULL;
}

static __always_inline int is_outside_window(struct task_struct* task) {
  const __u32* limit = element_at(&window_limit, 0);
  return limit && *limit != RECORD_ALWAYS && (*limit == RECORD_NEVER || !open_window_of(task));
}
