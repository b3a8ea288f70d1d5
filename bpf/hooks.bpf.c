// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The hooks that serve all events. Each is loaded only if it is needed.

#include "bpf/agent_signal.h"
#include "bpf/target_filter.h"

const volatile __u32 follows_children SEC(".rodata.follows_children");

// Decides anew for each pid that is handed out, so a reused one is never taken for the target.
SEC("tp_btf/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct* parent = (struct task_struct*)arguments[0];
  struct task_struct* child = (struct task_struct*)arguments[1];
  const int level = our_pid_level(child);
  if (level < 0) return 0;
  const __u32 pid = tid_at_level(child, level);
  const int wanted = follows_children && admit(parent) >= 0;
  __u64* word = element_at(&target_pids, pid / 64);
  if (!word || wanted == is_target_pid(pid)) return 0;
  const __u64 bit = 1ULL << pid % 64;
  ATOMIC_ADD(word, wanted ? bit : -bit);
  return 0;
}

SEC("raw_tp/sys_exit")
int on_syscall_exit(void* context) {
  (void)context;
  pay_owed_signal();
  return 0;
}

// Every task has them at the same place, which depends on how the kernel was built.
SEC("raw_tp/sys_enter")
int find_user_registers(__u64* arguments) {
  struct sampler_state* shared = element_at(&state, 0);
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  if (shared) shared->registers_offset = arguments[0] - (__u64)BPF_CORE_READ(task, stack);
  return 0;
}
