// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: the caller of a stub or adapter that may be at any instruction.
#pragma once

#include "bpf/unwind/hotspot_arm64_caller.h"

// It jumps to a method that it has looked up, with the caller's sp in a register, or to a known
// stub, with sp as it was. To have a call site patched, it builds a frame.
WALK_FUNCTION(leave_adapter, struct walk* w) {
  if (has_just_pushed_link(w)) return try_pushed(w, CALLS_ANY);
  const int event = follow_top_blob(w);
  if (event != PATH_JUMPS || w->path.target) return try_path(w, event, CALLS_ANY);
  return try_caller(w, path_register(w, REG_LR), path_register(w, w->jvm.sender_sp_register),
                    path_register(w, REG_FP), CALLS_ANY);
}

// The call stub and upcall stubs are called from C, and keep a frame pointer.
WALK_FUNCTION(leave_entry_stub, struct walk* w) {
  if (has_just_pushed_link(w)) return try_pushed(w, CALLS_NATIVE);
  const int event = follow_top_blob(w);
  if (event == PATH_RETURNS || (event == PATH_SAVES_LINK && path_knows(w, REG_LR))) {
    return try_path(w, event, CALLS_NATIVE);
  }
  return try_link_at(w, w->at.regs.fp, CALLS_NATIVE);
}

// They end as if they were a frame on top of those that they have thawed.
WALK_FUNCTION(leave_continuation_stub, struct walk* w) {
  if (instruction_at(w, 0) == POP_LINK) return try_pushed(w, CALLS_ANY);
  if (instruction_at(w, 0) == RET_INSTRUCTION) return try_leaf(w, CALLS_ANY);
  return leave_for_frozen_frames(w);
}

// The stubs for safepoints and deoptimisation make up their return address, and the latter rebuild
// the stack. It is in order only while they call the VM. Deoptimisation has by then pushed empty
// interpreted frames that all have one pc, and fills them in from the oldest.
WALK_FUNCTION(leave_rewriting_stub, struct walk* w) {
  if (w->at.interrupted || !w->java.top.frame_size) return 0;
  const __u64 end = w->at.regs.sp + w->java.top.frame_size;
  const __u64 fp = stack_word(w, end - 16);
  const __u64 pc = CODE_ADDRESS(stack_word(w, end - 8));
  if (w->java.top.kind == BLOB_SAFEPOINT || !in_range(&w->jvm.interpreter, pc)) {
    return try_caller(w, pc, end, fp, POLLS);
  }
  w->at.java.unpacking_pc = pc;
  return take_caller(w, pc, end, fp, 1);
}

// Most stubs keep a frame pointer, and most are called so that the call proves the return address.
WALK_FUNCTION(leave_called_stub, struct walk* w) {
  if (has_just_pushed_link(w) && try_pushed(w, CALLS_TOP)) return 1;
  const __u64 fp = w->at.regs.fp;
  const __u64 lr = CODE_ADDRESS(top_register(w, REG_LR));
  // A stub that another one has called finds that one's frame pointer.
  const int is_inner = lr - w->java.top.code < w->java.top.end - w->java.top.code;
  return !is_inner && fp - w->at.regs.sp < MAX_STUB_FRAME && try_link_at(w, fp, CALLS_TOP);
}

WALK_FUNCTION(leave_stub_by_path, struct walk* w) {
  const int event = follow_top_blob(w);
  if (try_path(w, event, CALLS_TOP)) return 1;
  const __u64 lr = CODE_ADDRESS(path_register(w, REG_LR));
  if (event == PATH_JUMPS && (!lr || lr - w->java.top.code < w->java.top.end - w->java.top.code)) {
    // x30 is left from a call of its own, so it is handing an exception on.
    return try_caller(w, path_register(w, EXCEPTION_PC_REGISTER), path_register(w, REG_SP),
                      path_register(w, REG_FP), CALLS_ANY);
  }
  // The VM calls stubs too. Some return to an exception's handler, or past the code for a lock.
  const int is_leaving = event == PATH_RETURNS || event == PATH_LOADS_LINK;
  return try_path(w, event, CALLS_ANY) || try_path(w, event, CALLS_NATIVE) ||
         (is_leaving && w->java.top.frame_size && try_path(w, event, POLLS));
}

// For a stub too long to follow to its end.
WALK_FUNCTION(leave_long_stub, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  const __u64 pushed = w->path.highest_sp - sp;
  const __u64 size = w->java.top.frame_size;
  if (has_just_pushed_link(w)) return try_pushed(w, CALLS_ANY) || try_pushed(w, CALLS_NATIVE);
  if (size && (try_sized(w, pushed, CALLS_TOP) || try_sized(w, pushed, CALLS_ANY))) return 1;
  if (size && fp + 16 == sp + pushed + size && try_link_at(w, fp, POLLS)) return 1;
  // C1 never touches fp, so it may be that of a much older frame.
  const int may_own_fp = fp - sp < (size ? size : MAX_STUB_FRAME) &&
                         !is_interpreted_frame(w, sp, fp) && !entry_call_wrapper(w, sp, fp);
  const __u64 lr = CODE_ADDRESS(top_register(w, REG_LR));
  if (may_own_fp && (size || !lr || CODE_ADDRESS(stack_word(w, fp + 8)) == lr)) {
    return try_link_at(w, fp, CALLS_TOP) || try_link_at(w, fp, CALLS_ANY) ||
           try_link_at(w, fp, CALLS_NATIVE);
  }
  return !size && try_caller(w, lr, sp + pushed, fp, CALLS_TOP);
}

WALK_INLINE int leave_top_stub(struct walk* w) {
  const __u32 kind = w->java.top.kind;
  const __u64 pc = w->at.regs.pc;
  w->java.top_frame.detail = w->java.top.start;
  if (kind == BLOB_DISPATCH) return try_leaf(w, CALLS_METHOD);
  if (kind == BLOB_ADAPTER) return leave_adapter(w);
  if (kind == BLOB_UPCALL || in_range(&w->jvm.call_stub, pc)) return leave_entry_stub(w);
  if (in_range(&w->jvm.continuations.stubs, pc)) return leave_continuation_stub(w);
  if (kind == BLOB_SAFEPOINT || kind == BLOB_DEOPTIMIZATION) return leave_rewriting_stub(w);
  return leave_called_stub(w) || leave_stub_by_path(w) || leave_long_stub(w);
}
