// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Steps through native code, by the rules that were compiled for its file.
#pragma once

#include "bpf/unwind/architecture.h"
#include "bpf/unwind/python.h"
#ifdef JVMBPF_ARM64
#include "bpf/unwind/native_arm64.h"
#else
#include "bpf/unwind/native_x86.h"
#endif

// Emits the frame at w->at and moves to its caller. Returns why it could not.
WALK_INLINE int native_step(struct walk* w) {
  const __u64 pc = w->at.regs.pc;
  // A return address can lie past the end of a function that calls one that never returns.
  int stop = find_rule(w, w->at.interrupted ? pc : pc - 1);
  if (stop == STOP_NO_MAPPING && w->at.by_frame_pointer) return STOP_NO_TABLE;
  if (stop == STOP_NEEDS_TABLE || stop == STOP_NO_MAPPING) return stop;
  if (!stop && amend_rule(w)) return STOP_NEEDS_TABLE;

  const __u32 cfa = stop ? (__u32)CFA_UNSUPPORTED : w->rule.cfa;
  const int exact = w->at.interrupted || cfa == CFA_SIGNAL;
  __u32 flags = exact ? FRAME_EXACT_PC : 0;
  if (cfa == CFA_REGISTER && (w->rule.flags & RULE_TRAMPOLINE)) flags |= FRAME_TRAMPOLINE;
  if (w->has_python) note_native_frame(w, pc);
  if (emit_frame(w, FRAME_NATIVE, flags, pc, w->has_python ? w->at.regs.sp : 0))
    return STOP_TOO_DEEP;
  if (stop) return stop;
  if (cfa == CFA_ROOT) return STOP_ROOT;
  if (cfa == CFA_UNSUPPORTED) return STOP_UNSUPPORTED_RULE;
  if (cfa == CFA_UNKNOWN) return STOP_NO_TABLE;
  if (cfa == CFA_NO_TABLE) return step_without_table(w);
  stop = step_with_table(w);
  w->at.by_frame_pointer = 0;
  return stop;
}
