// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `ttsp` event: samples of the threads that a safepoint is waiting for. Part of probe.bpf.c.
#pragma once

#include "bpf/capture.h"
#include "bpf/window.h"

const volatile struct probe_config probe SEC(".rodata.probe");

// HotSpot's JavaThreadState. A safepoint waits for those from _thread_in_vm to _thread_in_Java.
#define THREAD_IN_VM 6
#define THREAD_IN_JAVA 8

#define MAX_LATE_THREADS 2048

RECENT_VALUES(charged_until, struct task_key, __u64, MAX_LATE_THREADS);

static __always_inline int holds_safepoint(struct task_struct* task, __u32 level) {
  const struct process_entry* process = find_process(task, pid_at_level(task, level));
  if (!process || !process->thread_state || !process->jvm.thread.slot) return 0;
  const __u64 thread_state =
      read_number(NULL, java_thread_of(task, process) + process->thread_state, 4);
  return thread_state >= THREAD_IN_VM && thread_state <= THREAD_IN_JAVA;
}

// No thread enters Java code while a safepoint gathers, so one that is there has been holding it up
// since it began, also while it had no CPU. A tick stands for a period at least; an arrival counts
// only where the ticks have missed more than that.
static __always_inline void charge_delay(void* context, int is_tick, int in_kernel) {
  struct task_struct* task = current_task();
  const int level = admit(task);
  if (level < 0) return;
  const struct window* window = open_window_of(task);
  const struct task_key thread = key_of(task);
  if (!window || window->opener == thread.tid || !holds_safepoint(task, level)) return;
  __u64* charged = value_or_new(&charged_until, &thread, &(__u64){0});
  const __u64 opened_at = window->opened_at;
  if (!charged || !opened_at) return;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 delay = now - (*charged > opened_at ? *charged : opened_at);
  if (!is_tick && delay <= probe.interval) return;
  struct scratch* s = claim_scratch(probe.cpus);
  if (!s) return;
  *charged = now;
  const struct capture_request request = {.weight = delay > probe.interval ? delay : probe.interval,
                                          .level = level,
                                          .event = probe.event,
                                          .in_kernel = in_kernel};
  capture_into(s, context, task, &request);
  release_scratch(s);
}

SEC("perf_event")
int on_safepoint_tick(struct saved_registers* interrupted) {
  const int in_kernel = IS_KERNEL_MODE(interrupted->mode);
  // Where reading user memory can freeze the kernel, it does so only if the kernel was interrupted.
  if (!in_kernel || !config.copies_by_perf) charge_delay(interrupted, 1, in_kernel);
  return 0;
}

SEC("kprobe")
int on_arrival(void* context) {
  charge_delay(context, 0, 0);
  return 0;
}
