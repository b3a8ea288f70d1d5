// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `cpu` event: a sample at each tick of a CPU's clock.

#include "bpf/capture.h"
#include "bpf/window.h"

const volatile __u32 event SEC(".rodata.event");
// Only one event does, though `wall` has ticks too.
const volatile __u32 counts_outside SEC(".rodata.counts_outside");

static __always_inline int is_halted(__u64 ip) {
  const struct sampler_state* shared = element_at(&state, 0);
  for (int i = 0; shared && i < IDLE_ADDRESSES; i++) {
    if (shared->idle_ip[i] == ip) return 1;
  }
  return 0;
}

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} last_tick SEC(".maps");

static __always_inline __u64 time_since_last_tick(__u64 now) {
  __u64* last = element_at(&last_tick, 0);
  if (!last) return 0;
  const __u64 before = *last;
  *last = now;
  return *last - before;
}

SEC("perf_event")
int on_tick(struct saved_registers* interrupted) {
  const __u64 now = bpf_ktime_get_ns();
  const __u64 gap = time_since_last_tick(now);
  struct task_struct* task = current_task();
  // The idle task is sampled for the interrupt work that runs on its stack.
  const int is_idle = READ(task, pid) == 0;
  if (is_idle && (config.target != TARGET_ALL || is_halted(interrupted->ip))) return 0;
  const int level = admit(task);
  if (level < 0) {
    if (counts_outside && config.target == TARGET_ALL && !is_idle) COUNT(outside_ticks);
    return 0;
  }
  if (is_outside_window(task)) return 0;
  const struct capture_request request = {
      .time = now,
      .detail = {gap},
      .event = event,
      .may_signal = 1,
      .level = level,
      .in_kernel = IS_KERNEL_MODE(interrupted->mode),
  };
  capture(interrupted, task, &request);
  return 0;
}
