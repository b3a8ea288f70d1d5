// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The ways to a native frame's caller that all architectures have.
#pragma once

#include "bpf/unwind/primitives.h"

WALK_INLINE int move_to_caller(struct walk* w, __u64 pc, __u64 sp, __u64 fp) {
  if (CODE_ADDRESS(pc) < PAGE_BYTES) return STOP_BAD_FRAME;
  w->at.regs.pc = CODE_ADDRESS(pc);
  w->at.regs.sp = sp;
  w->at.regs.fp = fp;
  w->at.interrupted = 0;
  return STOP_NONE;
}

WALK_FUNCTION step_frame_pointer(struct walk* w) {
  if (!w) return STOP_BAD_FRAME;
  const __u64 fp = w->at.regs.fp;
  // The ABI has the first frame clear fp. That counts only at the end of a chain, since optimised
  // code may keep anything in the register.
  if (fp == 0 && w->at.by_frame_pointer) return STOP_ROOT;
  __u64 pc = 0;
  __u64 caller_fp = 0;
  if (fp < w->at.regs.sp || read_stack(w, fp, &caller_fp) || read_stack(w, fp + 8, &pc)) {
    return STOP_NO_TABLE;
  }
  return move_to_caller(w, pc, fp + 16, caller_fp) ? STOP_NO_TABLE : STOP_NONE;
}
