// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Frames below the top: each is whole, and stopped at a call. A step returns whether the next
// frame is such a one too.
#pragma once

#include "bpf/unwind/hotspot_continuation.h"

#define FRAMES_PER_STEP 16

WALK_INLINE int stop_at_bad_frame(struct walk* w, __u32 reason) {
  return stop_walk(w, w->at.java.chunk ? (__u32)STOP_JAVA_FROZEN_FRAMES : reason);
}

// Emits w->java.site. Non-zero when that ended the walk.
WALK_INLINE int emit_site(struct walk* w) {
  const struct hotspot_site* site = &w->java.site;
  const __u64 pc = w->at.regs.pc;
  if (!is_method_blob(site->kind)) return emit_frame(w, FRAME_STUB, 0, pc, site->blob);
  __u32 offset = site->offset;
  if (site->deoptimized) {
    offset += stack_word(w, w->at.regs.sp + site->frame_data) - pc;
  } else if (!site->remembered && site->kind == BLOB_NMETHOD) {
    remember_site(w, pc);
  }
  return emit_frame(w, FRAME_COMPILED, 0, site->blob, (__u64)site->compile_id << 32 | offset);
}

// The rarer blobs, which w->java.site describes. False if the frame is not left by its size.
WALK_FUNCTION(prepare_special_frame, struct walk* w) {
  const struct hotspot_site* site = &w->java.site;
  if (site->kind == BLOB_UPCALL) {
    // Compiled code hands rbp back as it found it, and so does the interpreter.
    const __u64 anchor = w->at.regs.sp + site->frame_data;
    if (w->at.regs.fp - anchor >= PAGE_BYTES) return stop_walk(w, STOP_JAVA_BAD_FRAME);
    return leave_entry_frame(w, anchor, w->at.regs.fp);
  }
  if (!site->frame_size || site->kind == BLOB_DEOPTIMIZATION) {
    if (w->at.java.chunk) return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
    w->at.java.settled = 0;
    return 0;
  }
  if (site->kind == BLOB_NATIVE_WRAPPER && site->frame_size == ENTER_SPECIAL_FRAME &&
      !w->at.java.chunk && continuation_entry_is_within(w, ENTER_SPECIAL_FRAME)) {
    leave_continuation(w);
    return 0;
  }
  return 1;
}

// C2 uses rbp as any other register, but every frame saves its caller's under the return address.
WALK_FUNCTION(step_compiled, struct walk* w) {
  if (!find_site(w, w->at.regs.pc)) return stop_at_bad_frame(w, STOP_JAVA_UNKNOWN_CODE);
  const struct hotspot_site* site = &w->java.site;
  if ((site->kind != BLOB_NMETHOD || !site->frame_size) && !prepare_special_frame(w)) return 0;
  if (emit_site(w)) return 0;
  const __u64 end = w->at.regs.sp + site->frame_size;
  if (w->at.java.chunk) return leave_frozen_frame(w, end);
  const __u64 fp = stack_word(w, end - 16);
  __u64 pc = 0;
  if (read_stack(w, end - 8, &pc)) return stop_walk(w, STOP_UNREADABLE_STACK);
  move_to(w, pc, end, fp);
  if (site->remembered) step_remembered_frames(w);
  return w->at.stop == STOP_NONE;
}

WALK_FUNCTION(step_call_stub, struct walk* w) {
  const __u64 wrapper = entry_call_wrapper(w, w->at.regs.sp, w->at.regs.fp);
  if (!wrapper || w->at.java.chunk) return stop_at_bad_frame(w, STOP_JAVA_BAD_FRAME);
  return leave_entry_frame(w, wrapper + w->jvm.call_wrapper_anchor, w->at.regs.fp);
}

WALK_INLINE int step_settled_frame(struct walk* w) {
  const __u64 pc = w->at.regs.pc;
  if ((__u32)pc != w->at.java.unpacking_pc) w->at.java.unpacking_pc = 0;
  if (!in_range(&w->jvm.code_cache, pc)) return stop_at_bad_frame(w, STOP_JAVA_BAD_FRAME);
  if (in_range(&w->jvm.interpreter, pc)) {
    return w->at.java.chunk ? step_frozen_interpreted(w) : step_interpreted(w);
  }
  if (pc == w->jvm.call_stub_return) return step_call_stub(w);
  if (pc != w->jvm.continuations.return_barrier) return step_compiled(w);
  return w->at.java.chunk ? stop_walk(w, STOP_JAVA_FROZEN_FRAMES) : step_return_barrier(w);
}

WALK_FUNCTION(step_settled_frames, struct walk* w) {
  for (int i = 0; i < FRAMES_PER_STEP; i++) {
    if (!step_settled_frame(w)) break;
  }
  return 0;
}
