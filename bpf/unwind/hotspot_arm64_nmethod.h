// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: the caller of a compiled method or native wrapper that may be at any instruction.
#pragma once

#include "bpf/unwind/hotspot_arm64_caller.h"

#define TRAMPOLINE_BYTES 36  // The longest, which leads to the interpreter.
#define MAX_WRAPPER_PUSHES 1024

// What follows a method's code runs with its frame in place: trampolines, and the handlers for
// exceptions and deoptimisation.
WALK_FUNCTION(leave_method_stubs, struct walk* w) {
  w->java.top_frame.flags |= FRAME_OUTER_ONLY;
  const __u64 call = top_register(w, REG_LR) - 4;
  if (call >= w->java.top.code && call < w->java.top.stubs) {
    const __u32 instruction = user_number(w, call, 4);
    const __u64 target = call + signed_bits_at(instruction, 0, 26) * 4;
    if (is_direct_call(instruction) && w->at.regs.pc - target < TRAMPOLINE_BYTES) {
      return try_leaf(w, CALLS_METHOD);
    }
  }
  // So that has_left_trampoline() doesn't take a method that called itself for one.
  w->java.top.stubs = w->java.top.end;
  return try_sized(w, 0, CALLS_METHOD);
}

// In the body, where a few sequences push things for a moment. A wrapper keeps a true frame
// pointer.
WALK_FUNCTION(leave_body, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  const __u64 size = w->java.top.frame_size;
  const __u64 pushed = w->path.highest_sp - sp;
  if (try_sized(w, pushed, CALLS_METHOD)) return 1;
  return w->java.top.kind == BLOB_NATIVE_WRAPPER && fp + 16 - (sp + size) < MAX_WRAPPER_PUSHES &&
         !is_interpreted_frame(w, sp, fp) && try_link_at(w, fp, CALLS_METHOD);
}

// By the code ahead, or -1 if that leaves the frame in place.
WALK_FUNCTION(leave_by_path, struct walk* w) {
  const int in_prologue = w->at.interrupted && prologue_start(w);
  if (in_prologue) w->java.top_frame.flags |= FRAME_OUTER_ONLY;
  if (in_prologue && has_just_pushed_link(w)) return try_pushed(w, CALLS_METHOD);
  const int event = follow_top_blob(w);
  // x30 is unknown past a call. A jump to an unknown place stays in the method.
  const int has_no_frame =
      path_knows(w, REG_LR) && w->path.target && (event == PATH_RETURNS || event == PATH_JUMPS);
  if (has_no_frame) w->java.top_frame.flags |= FRAME_OUTER_ONLY;
  if (has_no_frame || (in_prologue && event == PATH_SAVES_LINK && path_knows(w, REG_LR))) {
    return try_path(w, event, CALLS_METHOD);
  }
  return event == PATH_LOADS_LINK && try_path(w, event, CALLS_METHOD) ? 1 : -1;
}

WALK_INLINE int leave_top_method(struct walk* w) {
  const struct hotspot_blob* top = &w->java.top;
  if (!top->frame_size) {  // A method handle's linker.
    w->java.top_frame.flags |= FRAME_OUTER_ONLY;
    return try_leaf(w, CALLS_METHOD);
  }
  if (top->kind == BLOB_NMETHOD && w->at.regs.pc >= top->stubs) return leave_method_stubs(w);
  const int left = leave_by_path(w);
  return left < 0 ? leave_body(w) : left;
}
