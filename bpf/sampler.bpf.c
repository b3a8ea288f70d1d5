// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The maps that all events share, and the hooks that serve them all.

#include "bpf/agent_signal.h"
#include "bpf/table_maps.h"
#include "bpf/target_filter.h"
#include "bpf/window.h"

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
