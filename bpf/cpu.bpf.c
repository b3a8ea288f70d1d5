// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `cpu` event: a sample at each tick of a CPU's clock.

#include "bpf/capture.h"
#include "bpf/window.h"

const volatile __u32 event SEC(".rodata.event");
// Only one event does, though `wall` has ticks too.
const volatile __u32 counts_outside SEC(".rodata.counts_outside");

SEC("perf_event")
int on_tick(struct saved_registers* interrupted) {
  struct task_struct* task = bpf_get_current_task_btf();
  // The idle task is sampled for the interrupt work that runs on its stack.
  const int is_idle = task->pid == 0;
  if (is_idle && (config.target != TARGET_ALL || is_halted(interrupted->ip))) return 0;
  const int level = admit(task);
  if (level < 0) {
    if (counts_outside && config.target == TARGET_ALL && !is_idle) COUNT(outside_ticks);
    return 0;
  }
  if (is_outside_window(task)) return 0;
  const struct capture_request request = {
      .event = event,
      .may_signal = 1,
      .level = level,
      .in_kernel = IS_KERNEL_MODE(interrupted->mode),
  };
  capture(interrupted, task, &request);
  return 0;
}
