// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The programs. The recorder loads only those that its target and events need.

#include "bpf/capture.h"

// The kernel offers the helpers that read memory only to programs that may be used under the GPL.
char LICENSE[] SEC("license") = "GPL";

static __always_inline int is_halted(__u64 ip) {
  const struct sampler_state* shared = element_at(&state, 0);
  for (int i = 0; shared && i < IDLE_ADDRESSES; i++) {
    if (shared->idle_ip[i] == ip) return 1;
  }
  return 0;
}

SEC("perf_event")
int on_tick(struct saved_registers* interrupted) {
  struct task_struct* task = bpf_get_current_task_btf();
  // The idle task is sampled for the interrupt work that runs on its stack.
  const int is_idle = task->pid == 0;
  if (is_idle && (config.target != TARGET_ALL || is_halted(interrupted->ip))) return 0;
  const int level = admit(task);
  if (level < 0) {
    if (config.target == TARGET_ALL && !is_idle) COUNT(outside_ticks);
    return 0;
  }
  const struct capture_request request = {
      .weight = config.period,
      .slot = bpf_get_smp_processor_id(),
      .level = level,
      .in_kernel = (interrupted->cs & 3) == 0,
  };
  capture(interrupted, task, &request);
  return 0;
}

// Threads are marked too, since one that execs becomes the leader.
SEC("tp_btf/sched_process_fork")
int follow_children(__u64* arguments) {
  struct task_struct* parent = (struct task_struct*)arguments[0];
  struct task_struct* child = (struct task_struct*)arguments[1];
  if (is_target_task(parent)) {
    bpf_task_storage_get(&target_tasks, child, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  }
  return 0;
}

SEC("raw_tp/sys_exit")
int on_syscall_exit(void* context) {
  (void)context;
  pay_owed_signal();
  return 0;
}
