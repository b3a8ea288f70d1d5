// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: the interpreter at any instruction. On entry to a method rbx is its Method* and r13 the
// caller's sp; afterwards r13 is the bytecode pointer.
#pragma once

#include "bpf/unwind/hotspot_x86_caller.h"

#define EXIT_SEQUENCE_BYTES 40

WALK_FUNCTION(leave_intrinsic, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  const __u64 r13 = top_register(w, REG_13);
  return try_caller(w, stack_word(w, sp), r13, fp, CALLS_METHOD) ||
         try_caller(w, top_register(w, REG_AX), r13, fp, CALLS_METHOD) ||
         try_caller(w, top_register(w, REG_DI), r13, fp, CALLS_METHOD);
}

WALK_FUNCTION(leave_method_entry, struct walk* w, __u32 pop, __u32 enter) {
  const __u32 offset = w->at.regs.pc - w->jvm.interpreter.begin;
  const __u64 sp = w->at.regs.sp;
  __u64 pc = top_register(w, REG_AX);
  if (offset <= pop || offset >= enter) pc = stack_word(w, offset > enter ? sp + 8 : sp);
  name_top_method(w, top_register(w, REG_BX), 0);
  return try_caller(w, pc, top_register(w, REG_13), w->at.regs.fp, CALLS_METHOD);
}

// The fixed part of the frame is being pushed.
WALK_FUNCTION(leave_half_built_frame, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  const __u64 built = fp - w->at.regs.sp;
  const __u64 sp = built ? stack_word(w, fp + SENDER_SP_SLOT) : top_register(w, REG_13);
  const int has_method = built >= -METHOD_SLOT;
  name_top_method(w, has_method ? stack_word(w, fp + METHOD_SLOT) : top_register(w, REG_BX), 0);
  const __u64 caller_fp = stack_word(w, fp);
  return try_caller(w, stack_word(w, fp + RETURN_PC_SLOT), sp, caller_fp, CALLS_METHOD);
}

// A frame ends with leave; pop PC; mov rsp,SP. Returns the two registers as PC | SP << 8 and the
// size of the pop << 16, or 0 if `word` is not such a pop.
WALK_INLINE int decode_exit(__u64 word) {
  if (STARTS_WITH(word, "\x41\x5d\x48\x8b\xe3")) return REG_13 | REG_BX << 8 | 2 << 16;  // return
  if (STARTS_WITH(word, "\x5f\x49\x8b\xe3")) return REG_DI | REG_11 << 8 | 1 << 16;      // native
  if (STARTS_WITH(word, "\x59\x48\x8b\xe2")) return REG_CX | REG_DX << 8 | 1 << 16;      // OSR
  if (STARTS_WITH(word, "\x5a\x48\x8b\xe3")) return REG_DX | REG_BX << 8 | 1 << 16;      // throw
  return STARTS_WITH(word, "\x5e\x48\x8b\xe3") ? REG_SI | REG_BX << 8 | 1 << 16 : 0;
}

// How many bytes before pc the last `leave` of an exit sequence is, or 0.
WALK_FUNCTION(find_exit, struct walk* w) {
  for (int back = 1; back <= EXIT_SEQUENCE_BYTES; back++) {
    if (!CODE_AT(w, -back, LEAVE)) continue;
    if (decode_exit(code_word(w, 1 - back)) || CODE_AT(w, 1 - back, "\x41\xc6\x87")) return back;
  }
  return 0;
}

// After `leave`, rbp is the caller's. If that is compiled, rbp may be of a much older frame.
WALK_FUNCTION(leave_exited_frame, struct walk* w) {
  if (!w->at.interrupted) return 0;
  __s64 pop = 1 - find_exit(w);
  if (pop > 0) return 0;
  if (CODE_AT(w, pop, "\x41\xc6\x87")) pop += 8;  // JDK 25 clears a flag of the thread first.
  const int registers = decode_exit(code_word(w, pop));
  if (!registers) return 0;
  const __u64 pc = pop >= 0 ? stack_word(w, w->at.regs.sp) : numbered_register(w, registers);
  return try_caller(w, pc, numbered_register(w, registers >> 8), w->at.regs.fp, CALLS_METHOD);
}

// Whether the frame at rbp is the running one. An older one is in a call, with frames on top.
WALK_INLINE int frame_is_running(struct walk* w) {
  const __u64 last_sp = interpreter_last_sp(w, w->at.regs.fp);
  if (last_sp <= w->at.regs.sp + 8) return 1;
  // Code that a call comes back to starts by loading or clearing that slot.
  return CODE_AT(w, 0, "\x48\x8b\x65\xf0") || CODE_AT(w, 0, "\x48\x8b\x4d\xf0") ||
         CODE_AT(w, -4, "\x48\x8b\x4d\xf0") || CODE_AT(w, 0, "\x48\xc7\x45\xf0");
}

WALK_FUNCTION(leave_running_frame, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  if (!is_interpreted_frame(w, w->at.regs.sp, fp) || !frame_is_running(w)) return 0;
  // The slot is only brought up to date for calls.
  __u64 bcp = top_register(w, REG_13);
  if (bcp - w->java.bytecodes >= w->java.bytecodes_size) bcp = interpreter_bcp(w, fp);
  name_top_method(w, stack_word(w, fp + METHOD_SLOT), bcp);
  w->at.java.settled = 1;
  return leave_interpreted_frame(w);
}

// An exception has removed the frame, and looks for the caller's handler. The return address is in
// rdx, or pushed on top of the exception.
WALK_FUNCTION(leave_unwound_frame, struct walk* w) {
  for (__u64 pushed = 0; pushed <= 24; pushed += 8) {
    const __u64 sp = w->at.regs.sp + pushed;
    if (pushed >= 16 && try_caller(w, stack_word(w, sp - 16), sp, w->at.regs.fp, CALLS_METHOD)) {
      return 1;
    }
    if (try_caller(w, top_register(w, REG_DX), sp, w->at.regs.fp, CALLS_METHOD)) return 1;
  }
  return 0;
}

WALK_INLINE int leave_top_interpreter(struct walk* w) {
  __u64 index = find_method_entry(w);
  KEEP_BOUND(index);
  if ((__s32)index >= 0) {
    const struct hotspot_method_entry* entry =
        &w->jvm.method_entries[index & (HOTSPOT_METHOD_ENTRIES - 1)];
    // JDK 8 puts the frameless path of a getter in front of an ordinary entry.
    if (entry->enter) return leave_method_entry(w, entry->pop, entry->enter) || leave_intrinsic(w);
    return leave_intrinsic(w) || scan_for_return(w, 32, CALLS_METHOD);
  }
  if (leave_exited_frame(w)) return 1;
  if (w->at.regs.fp - w->at.regs.sp < (__u64)-w->jvm.bcp_slot) return leave_half_built_frame(w);
  return leave_running_frame(w) || leave_unwound_frame(w);
}
