// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: the interpreter at any instruction.
#pragma once

#include "bpf/unwind/hotspot_arm64_caller.h"

#define METHOD_REGISTER 12  // On entry.
#define BCP_REGISTER 22
#define MAX_BARRIER_FRAME 1024

// The frame pointer is set when most of the frame is in place, and the caller's sp is saved last.
WALK_FUNCTION(leave_method_entry, struct walk* w, __u32 enter) {
  if (!w->at.interrupted) return 0;
  const __u32 offset = w->at.regs.pc - w->jvm.interpreter.begin;
  const __u64 fp = offset > enter ? stack_word(w, w->at.regs.fp) : w->at.regs.fp;
  name_top_method(w, w->at.gpr[METHOD_REGISTER], 0);
  return try_caller(w, w->at.gpr[REG_LR], numbered_register(w, w->jvm.sender_sp_register), fp,
                    CALLS_METHOD);
}

// An intrinsic, or the way out of a frame that has gone: it returns, or jumps to compiled code or
// to the handler of an exception.
WALK_FUNCTION(leave_frameless_code, struct walk* w) {
  // Its jumps lead to other methods' entries, and never far within this code.
  begin_path(w, w->at.regs.pc - 128, 256);
  // An intrinsic keeps its return address in one of x19 to x28 while it calls the maths library. If
  // that has borrowed the register, what it holds won't pass for a return address.
  if (!w->at.java.passed_entry) w->path.known |= 0x3ffULL << 19;
  int event = follow_path(w);
  for (int i = 0; i < 2 && (event == PATH_SAVES_LINK || event == PATH_LOADS_LINK); i++) {
    event = follow_path(w);  // A GC barrier's own frame.
  }
  if (event != PATH_RETURNS && event != PATH_JUMPS) return 0;
  // After a call of its own, it jumps through the register in which it kept the return address.
  const int has_called = !path_knows(w, REG_LR) || w->path.x[REG_LR] - w->path.begin < w->path.size;
  return try_path(w, has_called ? (int)PATH_RETURNS : event, CALLS_METHOD);
}

WALK_INLINE int sets_sp_from_register(__u32 instruction) {
  return (instruction & 0xfffffc1f) == 0x927cec1f || (instruction & 0xfffffc1f) == 0x9100001f;
}

// A frame ends with POP_LINK, and soon after sp becomes the caller's. A GC barrier's frame ends
// with POP_LINK alone.
WALK_FUNCTION(has_left_frame, struct walk* w) {
  for (__s64 at = -1; at >= -HOTSPOT_CODE_BEFORE / 4; at--) {
    const __u32 instruction = instruction_at(w, at);
    if (is_return_or_jump(instruction)) return 0;
    if (instruction != POP_LINK) continue;
    for (int next = 1; next <= 4; next++) {
      if (sets_sp_from_register(instruction_at(w, at + next))) return 1;
    }
    return 0;
  }
  return 0;
}

// Whether the frame at fp is the running one. An older one is in a call, with frames on top.
WALK_FUNCTION(frame_is_running, struct walk* w, __u64 fp) {
  if (!is_interpreted_frame(w, w->at.regs.sp, fp)) return 0;
  if (!interpreter_last_sp(w, fp)) return 1;
  // That slot is set just before a call, and cleared just after it.
  for (int at = -8; at < 8; at++) {
    if ((instruction_at(w, at) & ~31U) == 0xf81f03a0) return 1;  // stur to [x29, #-16]
  }
  return 0;
}

WALK_FUNCTION(leave_running_frame, struct walk* w) {
  __u64 fp = w->at.regs.fp;
  if (!frame_is_running(w, fp)) {
    // A GC barrier has a frame of its own on top.
    if (fp - w->at.regs.sp >= MAX_BARRIER_FRAME || is_interpreted_frame(w, w->at.regs.sp, fp)) {
      return 0;
    }
    fp = stack_word(w, fp);
    if (!frame_is_running(w, fp) || interpreter_last_sp(w, fp)) return 0;
    w->at.regs.fp = fp;
  }
  // The slot is only brought up to date for calls.
  __u64 bcp = top_register(w, BCP_REGISTER);
  if (bcp - w->java.bytecodes >= w->java.bytecodes_size) bcp = interpreter_bcp(w, fp);
  name_top_method(w, stack_word(w, fp + METHOD_SLOT), bcp);
  w->at.java.settled = 1;
  return leave_interpreted_frame(w);
}

WALK_INLINE int leave_top_interpreter(struct walk* w) {
  __u64 index = find_method_entry(w);
  KEEP_BOUND(index);
  if ((__s32)index >= 0) {
    const __u32 enter = w->jvm.method_entries[index & (HOTSPOT_METHOD_ENTRIES - 1)].enter;
    return enter ? leave_method_entry(w, enter) : leave_frameless_code(w);
  }
  return has_left_frame(w) ? leave_frameless_code(w) : leave_running_frame(w);
}
