// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Interpreted frames, once they are built.
#pragma once

#include "bpf/unwind/hotspot_memory.h"

// From the frame pointer.
#define RETURN_PC_SLOT 8
#define SENDER_SP_SLOT (-8)
#define LAST_SP_SLOT (-16)
#define METHOD_SLOT (-24)

#define MAX_INTERPRETED_FRAME (1 << 20)  // 65,535 locals and as many operands.
#define MAX_BCI 0xffff

// The frame's sp when it called a method, or 0 while it calls none. JDK 22 made it a word offset.
WALK_INLINE __u64 interpreter_last_sp(struct walk* w, __u64 fp) {
  const __u64 slot = stack_word(w, fp + LAST_SP_SLOT);
  return (__s64)slot < 0 ? fp + slot * 8 : slot;
}

WALK_INLINE __u64 interpreter_sender_sp(struct walk* w, __u64 fp) {
  const __u64 saved = stack_word(w, fp + SENDER_SP_SLOT);
  return SENDER_SP(saved, fp);
}

// 0 in a native method, and on JDK 8 during a collection, when the slot holds an index.
WALK_INLINE __u64 interpreter_bcp(struct walk* w, __u64 fp) {
  const __u64 bcp = stack_word(w, fp + w->jvm.bcp_slot);
  return bcp > MAX_BCI ? bcp : 0;
}

// Whether fp is that of a whole interpreted frame. Leaves its method's code in w->java.bytecodes.
WALK_FUNCTION(is_interpreted_frame, struct walk* w, __u64 sp, __u64 fp) {
  if (fp - sp >= MAX_INTERPRETED_FRAME) return 0;
  const __u64 bcp = interpreter_bcp(w, fp);
  if (interpreter_sender_sp(w, fp) - fp >= MAX_INTERPRETED_FRAME) return 0;
  const __u64 method = stack_word(w, fp + METHOD_SLOT);
  if (!method || (method & 7)) return 0;
  const __u64 const_method = user_word(w, method + w->jvm.method_const_method);
  if (!const_method || (const_method & 7)) return 0;
  if (read_user(w, &w->word, 2, const_method + w->jvm.const_method_code_size)) return 0;
  w->java.bytecodes = const_method + w->jvm.const_method_code;
  w->java.bytecodes_size = (__u16)w->word;
  if (bcp) return bcp - w->java.bytecodes <= w->java.bytecodes_size;
  return w->java.bytecodes_size == 0 || stack_word(w, fp + w->jvm.bcp_slot) != 0;
}

// Adapters and locals extend the caller's frame, so its sp is the saved one, never fp + 16.
WALK_INLINE int leave_interpreted_frame(struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  const __u64 sp = interpreter_sender_sp(w, fp);
  if (sp - fp - 1 >= MAX_INTERPRETED_FRAME) return 0;
  const __u64 caller_fp = stack_word(w, fp);
  move_to(w, stack_word(w, fp + RETURN_PC_SLOT), sp, caller_fp);
  return 1;
}

WALK_FUNCTION(step_interpreted, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  if (fp - w->at.regs.sp >= MAX_INTERPRETED_FRAME) return stop_walk(w, STOP_JAVA_BAD_FRAME);
  if (w->at.java.unpacking_pc) {
    // Its links are in place, but its method may be that of a frame that was here before.
    if (emit_frame(w, FRAME_STUB, 0, w->at.regs.pc, 0)) return 0;
  } else {
    const __u64 bcp = interpreter_bcp(w, fp);
    const __u64 method = stack_word(w, fp + METHOD_SLOT);
    if (!method || (method & 7)) return stop_walk(w, STOP_JAVA_BAD_FRAME);
    if (emit_frame(w, FRAME_INTERPRETED, 0, method, bcp)) return 0;
  }
  return leave_interpreted_frame(w) || stop_walk(w, STOP_JAVA_BAD_FRAME);
}
