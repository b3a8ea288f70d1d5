// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Asks the agent for a thread's Java frames, by a signal that never interrupts a system call.
#pragma once

#include "bpf/task.h"

#define SIGURG 23
#define MAX_SIGNALS_OWED 4096

// By tid. A thread that dies inside its call leaves its entry, until the space is needed.
RECENT_VALUES(signals_owed, __u32, __u64, MAX_SIGNALS_OWED);

static __always_inline int owe_signal(struct task_struct* task, struct sampler_state* shared) {
  const __u32 tid = READ(task, pid);
  const __u64 started = READ(task, start_time);
  if (bpf_map_lookup_elem(&signals_owed, &tid)) return 1;
  if (bpf_map_update_elem(&signals_owed, &tid, &started, BPF_ANY)) return 0;
  ATOMIC_ADD(&shared->signals_owed, 1);
  return 1;
}

// Returns whether an answer is to be expected.
static __always_inline int signal_agent(struct task_struct* task, struct process_entry* process,
                                        const struct sample_record* sample,
                                        struct sampler_state* shared, int has_java_frames) {
  const int in_syscall = sample->flags & SAMPLE_IN_SYSCALL;
  if (process->signal_mode == SIGNAL_AUDIT) {
    const int can_compare =
        config.copies_by_perf
            ? sample->user_ip - process->jvm.code_cache.begin < process->jvm.code_cache.size
            : sample->stop == STOP_ROOT && has_java_frames;
    if (in_syscall || !can_compare) return 0;
    if (sample->time < process->next_audit) return 0;
    process->next_audit = sample->time + process->audit_interval;
  } else if (process->signal_mode != SIGNAL_JAVA ||
             (sample->stop == STOP_ROOT && !has_java_frames)) {
    return 0;
  }
  return in_syscall ? owe_signal(task, shared) : bpf_send_signal_thread(SIGURG) == 0;
}

// At the end of every system call on the machine, so the usual case is one load.
static __always_inline void pay_owed_signal(void) {
  struct sampler_state* shared = element_at(&state, 0);
  if (!shared || shared->signals_owed == 0) return;
  struct task_struct* task = current_task();
  const __u32 tid = READ(task, pid);
  const __u64* started = bpf_map_lookup_elem(&signals_owed, &tid);
  if (!started) return;
  const int same_thread = *started == READ(task, start_time);
  if (bpf_map_delete_elem(&signals_owed, &tid) == 0) ATOMIC_ADD(&shared->signals_owed, -1);
  if (same_thread) bpf_send_signal_thread(SIGURG);
}
