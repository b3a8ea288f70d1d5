// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The uprobes that open and close a process's window.

#include "bpf/window.h"

SHARED_ARRAY(window_hits, __u64, 2);  // Of the beginning and of the end.

SEC("kprobe")
int on_begin(void* context) {
  (void)context;
  struct task_struct* task = bpf_get_current_task_btf();
  struct window* window =
      bpf_task_storage_get(&windows, task->group_leader, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!window) return 0;
  window->opener = task->pid;
  window->opened_at = bpf_ktime_get_ns();
  __u64* count = element_at(&window_hits, 0);
  if (count) __sync_fetch_and_add(count, 1);
  return 0;
}

SEC("kprobe")
int on_end(void* context) {
  (void)context;
  struct window* window = open_window_of(bpf_get_current_task_btf());
  if (window) window->opened_at = 0;
  __u64* count = element_at(&window_hits, 1);
  if (count) __sync_fetch_and_add(count, 1);
  return 0;
}
