// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Lists the stacks of the threads that the recorder asks for.
#pragma once

#include "bpf/waits/common.h"

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 14);
  __type(key, struct asked_thread);
  __type(value, __u32);
} asked_threads SEC(".maps");

SEC("iter/task")
int list_asked(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct wait_control* control = element_at(&wait_controls, 0);
  struct listing* out = element_at(&listings, 0);
  if (!task || !control || !out) return 0;
  control->visited++;
  const int level = admit(task);
  if (level < 0 || (task->flags & PF_EXITING) || is_on_cpu(task)) return 0;
  const struct asked_thread thread = {pid_at_level(task, level),
                                      tid_at_level(task, task->thread_pid->level)};
  if (!control->asks_for_all && !bpf_map_lookup_elem(&asked_threads, &thread)) return 0;
  describe_stack(&out->stack, task, level);
  bpf_seq_write(context->meta->seq, &out->stack, sizeof(out->stack));
  return 0;
}
