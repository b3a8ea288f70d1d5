// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// One step of a walk, through whichever kind of code the thread was in.
#pragma once

#include "bpf/unwind/hotspot.h"
#include "bpf/unwind/native.h"

// Some steps emit no frame, such as those through adapters and entry frames.
#define MAX_STEPS (2 * MAX_FRAMES)

// Starts a walk at the interrupted instruction. w->at.gpr holds the registers.
WALK_INLINE void start_at_registers(struct walk_position* at, __u64 pc, __u64 thread_pointer) {
  at->regs.pc = pc;
  at->regs.sp = at->gpr[REG_SP];
  at->regs.fp = at->gpr[REG_FP];
  keep_registers(at);
  at->thread_pointer = thread_pointer;
  at->interrupted = 1;
  at->by_frame_pointer = 0;
  at->is_32_bit = 0;
  __builtin_memset(&at->go, 0, sizeof(at->go));
  __builtin_memset(&at->java, 0, sizeof(at->java));
}

WALK_INLINE void begin_walk(struct walk* w) {
  w->at.stop = STOP_NONE;
  w->window_size = 0;
  if (w->has_python) note_registers(w);
  if (w->has_jvm) hotspot_begin(w);
}

// Non-zero when the walk has ended, with the reason in w->at.stop.
WALK_INLINE int walk_step(struct walk* w) {
  if (w->has_jvm && hotspot_claims(w)) {
    w->at.by_frame_pointer = 0;
    hotspot_step(w);
    return w->at.stop != STOP_NONE;
  }
  w->at.stop = native_step(w);
  if (w->has_jvm && w->at.stop > STOP_NEEDS_TABLE && w->at.stop != STOP_TOO_DEEP) {
    hotspot_recover(w);
  }
  return w->at.stop != STOP_NONE;
}
