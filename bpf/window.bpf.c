// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The uprobes that open and close a process's window.

#include "bpf/window.h"

SHARED_ARRAY(window_hits, __u64, 2);  // Of the beginning and of the end.

SEC("kprobe")
int on_begin(void* context) {
  (void)context;
  struct task_struct* task = current_task();
  const struct task_key process = key_of(READ(task, group_leader));
  struct window* window = value_or_new(&windows, &process, &(struct window){0});
  if (!window) return 0;
  window->opener = READ(task, pid);
  window->opened_at = bpf_ktime_get_ns();
  __u64* count = element_at(&window_hits, 0);
  if (count) ATOMIC_ADD(count, 1);
  return 0;
}

SEC("kprobe")
int on_end(void* context) {
  (void)context;
  struct window* window = open_window_of(current_task());
  if (window) window->opened_at = 0;
  __u64* count = element_at(&window_hits, 1);
  if (count) ATOMIC_ADD(count, 1);
  return 0;
}
