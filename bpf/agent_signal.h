// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Asks the agent for a thread's Java frames, by a signal that never interrupts a system call.
#pragma once

#include "bpf/maps.h"

#define SIGURG 23
#define MAX_SIGNALS_OWED 4096

// By tid. A thread that dies inside its call leaves its entry, until the space is needed.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MAX_SIGNALS_OWED);
  __type(key, __u32);
  __type(value, __u64);
} signals_owed SEC(".maps");

static __always_inline int owe_signal(struct task_struct* task, struct sampler_state* shared) {
  const __u32 tid = task->pid;
  const __u64 started = task->start_time;
  if (bpf_map_lookup_elem(&signals_owed, &tid)) return 1;
  if (bpf_map_update_elem(&signals_owed, &tid, &started, BPF_ANY)) return 0;
  __sync_fetch_and_add(&shared->signals_owed, 1);
  return 1;
}

// Returns whether an answer is to be expected.
static __always_inline int signal_agent(struct task_struct* task, struct process_entry* process,
                                        const struct sample_record* sample,
                                        struct sampler_state* shared, int has_java_frames) {
  const int in_syscall = sample->flags & SAMPLE_IN_SYSCALL;
  if (process->signal_mode == SIGNAL_AUDIT) {
    if (in_syscall || sample->stop != STOP_ROOT || !has_java_frames) return 0;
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
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 tid = task->pid;
  const __u64* started = bpf_map_lookup_elem(&signals_owed, &tid);
  if (!started) return;
  const int same_thread = *started == task->start_time;
  if (bpf_map_delete_elem(&signals_owed, &tid) == 0)
    __sync_fetch_and_add(&shared->signals_owed, -1);
  if (same_thread) bpf_send_signal_thread(SIGURG);
}
