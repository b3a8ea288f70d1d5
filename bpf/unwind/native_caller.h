// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The ways to a native frame's caller that all architectures have.
#pragma once

#include "bpf/unwind/primitives.h"

WALK_INLINE __u64 word_bytes(const struct walk* w) { return w->at.is_32_bit ? 4 : 8; }

// Reads a word of the stack, in the size that the program has. Non-zero on failure.
WALK_INLINE int read_word(struct walk* w, __u64 address, __u64* out) {
  const __u64 half = address & word_bytes(w) & 4;
  if (read_stack(w, address - half, out)) return 1;
  if (w->at.is_32_bit) *out = (__u32)(*out >> half * 8);
  return 0;
}

WALK_INLINE int move_to_caller(struct walk* w, __u64 pc, __u64 sp, __u64 fp) {
  if (CODE_ADDRESS(pc) < PAGE_BYTES) return STOP_BAD_FRAME;
  w->at.regs.pc = CODE_ADDRESS(pc);
  w->at.regs.sp = sp;
  w->at.regs.fp = fp;
  w->at.interrupted = 0;
  return STOP_NONE;
}

WALK_FUNCTION(step_frame_pointer, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  // The ABI has the first frame clear fp. That counts only at the end of a chain, since optimised
  // code may keep anything in the register.
  if (fp == 0 && w->at.by_frame_pointer) return STOP_ROOT;
  __u64 pc = 0;
  __u64 caller_fp = 0;
  if (fp < w->at.regs.sp || read_word(w, fp, &caller_fp) || read_word(w, fp + word_bytes(w), &pc)) {
    return STOP_NO_TABLE;
  }
  return move_to_caller(w, pc, fp + 2 * word_bytes(w), caller_fp) ? STOP_NO_TABLE : STOP_NONE;
}
