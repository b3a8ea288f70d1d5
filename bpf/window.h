// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Whether a process is between two functions: those of --begin and --end, or of a safepoint.
#pragma once

#include "bpf/maps.h"
#include "bpf/probe_abi.h"

struct window {
  __u64 opened_at;  // 0 while it is closed.
  __u64 opener;     // That thread's id.
};

TASK_STORAGE(windows, struct window);  // The leader's.
SHARED_ARRAY(window_limit, __u32, 1);  // enum recording_limit.

static __always_inline struct window* open_window_of(struct task_struct* task) {
  struct window* window = bpf_task_storage_get(&windows, task->group_leader, NULL, 0);
  return window && window->opened_at ? window : NULL;
}

static __always_inline int is_outside_window(struct task_struct* task) {
  const __u32* limit = element_at(&window_limit, 0);
  return limit && *limit != RECORD_ALWAYS && (*limit == RECORD_NEVER || !open_window_of(task));
}
