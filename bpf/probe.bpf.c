// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The events that count hits: perf counters, tracepoints and probes. `ttsp` shares their walker.

#include "bpf/capture.h"
#include "bpf/safepoint_delay.h"
#include "bpf/window.h"

#define PF_FORKNOEXEC 0x40  // Every thread but the one that called exec keeps it.

SHARED_ARRAY(hit_slots, struct hit_slot, 1);  // The recorder sizes it.

SHARED_ARRAY(is_paused, __u32, 1);  // Probes take a while to place and to remove.

struct counter_overflow {
  struct saved_registers registers;
  __u64 period;
};

static __always_inline int ring_is_filling(void) {
  // Below the half at which stack copies stop, so that a backlog costs samples and not frames.
  return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 16 * 7;
}

// The guard. Past its budget a CPU passes over about as many hits as come before the next sample
// is due. The number is random, so that it can't keep step with a pattern in the calls.
static __always_inline int takes_sample(struct hit_slot* slot) {
  if (slot->to_skip > 0) {
    slot->to_skip--;
    return 0;
  }
  slot->to_skip = probe.every - 1;
  slot->run++;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 elapsed = now - slot->sampled_at;
  const __u64 paid_until = now + probe.burst * probe.interval;
  const int is_thinned = slot->to_thin > 0 && paid_until < slot->due + probe.interval;
  if (is_thinned || (elapsed < probe.interval && ring_is_filling())) {
    if (is_thinned) slot->to_thin--;
    slot->thinned++;
    return 0;
  }
  slot->due = (slot->due > now ? slot->due : now) + probe.interval;
  const __u64 debt = slot->due > paid_until ? slot->due - paid_until : 0;
  const __u64 expected = debt * slot->run / (elapsed + 1);
  slot->to_thin = expected / 2 + bpf_get_prandom_u32() % (expected + 1);
  slot->sampled_at = now;
  slot->run = 0;
  return 1;
}

static __always_inline void count_hit(void* context, __u64 amount, int in_kernel, int is_uprobe) {
  struct task_struct* task = current_task();
  const int level = admit(task);
  if (level < 0) return;
  const __u32* paused = element_at(&is_paused, 0);
  if (!paused || *paused || is_outside_window(task)) return;
  const __u32 pid = pid_at_level(task, level);
  if (pid == 0 || pid == probe.own_pid || (is_uprobe && !is_own_uprobe(context, task, pid))) return;
  if (pid == probe.command_pid && (READ(task, group_leader, flags) & PF_FORKNOEXEC)) return;

  struct scratch* s = claim_scratch(probe.cpus);
  if (!s) return;
  const __u32 index = s->walk.slot;
  struct hit_slot* slot = element_at(&hit_slots, index);
  if (!slot) return release_scratch(s);
  const __u64 total = slot->total + amount;
  const int sampled = takes_sample(slot);
  // In this order, since the recorder reads them in the other.
  if (sampled) *(volatile __u64*)&slot->sampled_total = total;
  *(volatile __u64*)&slot->total = total;
  slot->hits++;
  if (sampled) {
    const struct capture_request request = {.weight = amount,
                                            .detail = {total, index},
                                            .level = level,
                                            .event = probe.event,
                                            .in_kernel = in_kernel};
    capture_into(s, context, task, &request);
  }
  release_scratch(s);
}

SEC("perf_event")
int on_overflow(struct counter_overflow* overflow) {
  count_hit(overflow, overflow->period, IS_KERNEL_MODE(overflow->registers.mode), 0);
  return 0;
}

// 1 leaves the hit to whoever else traces it.
SEC("tracepoint")
int on_tracepoint(void* context) {
  count_hit(context, 1, 1, 0);
  return 1;
}

SEC("kprobe")
int on_kprobe(void* context) {
  count_hit(context, 1, 1, 0);
  return 0;
}

SEC("kprobe")
int on_uprobe(void* context) {
  count_hit(context, 1, 0, 1);
  return 0;
}
