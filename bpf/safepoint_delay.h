// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `ttsp` event: samples of the threads that a safepoint is waiting for. Part of probe.bpf.c.
#pragma once

#include "bpf/probe_slots.h"
#include "bpf/window.h"

// HotSpot's JavaThreadState. A safepoint waits for those from _thread_in_vm to _thread_in_Java.
#define THREAD_IN_VM 6
#define THREAD_IN_JAVA 8

TASK_STORAGE(state_offsets, __u32);  // Of JavaThread::_thread_state, in the leader.
TASK_STORAGE(charged_until, __u64);

static __always_inline int holds_safepoint(struct task_struct* task) {
  const struct process_entry* process =
      bpf_task_storage_get(&processes, task->group_leader, NULL, 0);
  const __u32* offset = bpf_task_storage_get(&state_offsets, task->group_leader, NULL, 0);
  if (!process || !offset || !process->has_jvm || !process->jvm.thread.slot) return 0;
  __u64 thread = 0;
  __u32 thread_state = 0;
  bpf_probe_read_user(&thread, sizeof(thread),
                      (void*)(THREAD_POINTER(task) + process->jvm.thread.slot));
  bpf_probe_read_user(&thread_state, sizeof(thread_state), (void*)(thread + *offset));
  return thread_state >= THREAD_IN_VM && thread_state <= THREAD_IN_JAVA;
}

// No thread enters Java code while a safepoint gathers, so one that is there has been holding it up
// since it began, also while it had no CPU. A tick stands for a period at least; an arrival counts
// only where the ticks have missed more than that.
static __always_inline void charge_delay(void* context, int is_tick, int in_kernel) {
  struct task_struct* task = bpf_get_current_task_btf();
  const int level = admit(task);
  if (level < 0) return;
  const struct window* window = open_window_of(task);
  if (!window || window->opener == (__u64)task->pid || !holds_safepoint(task)) return;
  __u64* charged = bpf_task_storage_get(&charged_until, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  const __u64 opened_at = window->opened_at;
  if (!charged || !opened_at) return;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 delay = now - (*charged > opened_at ? *charged : opened_at);
  if (!is_tick && delay <= probe.interval) return;
  const int index = claim_slot();
  struct scratch* s = element_at(&scratches, index);
  if (!s) return;
  *charged = now;
  const struct capture_request request = {.weight = delay > probe.interval ? delay : probe.interval,
                                          .level = level,
                                          .slot = index,
                                          .event = probe.event,
                                          .in_kernel = in_kernel};
  capture_into(s, context, task, &request);
  s->busy = 0;
}

SEC("perf_event")
int on_safepoint_tick(struct saved_registers* interrupted) {
  charge_delay(interrupted, 1, IS_KERNEL_MODE(interrupted->mode));
  return 0;
}

SEC("kprobe")
int on_arrival(void* context) {
  charge_delay(context, 0, 0);
  return 0;
}
