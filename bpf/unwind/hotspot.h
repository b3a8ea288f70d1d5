// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Steps through HotSpot's generated code. Called only while w->has_jvm.
#pragma once

#include "bpf/unwind/hotspot_frames.h"
#ifdef JVMBPF_ARM64
#include "bpf/unwind/hotspot_arm64_interpreter.h"
#include "bpf/unwind/hotspot_arm64_nmethod.h"
#include "bpf/unwind/hotspot_arm64_stub.h"
#else
#include "bpf/unwind/hotspot_x86_interpreter.h"
#include "bpf/unwind/hotspot_x86_nmethod.h"
#include "bpf/unwind/hotspot_x86_stub.h"
#endif

// Before the first step, in the kernel and again on the host.
WALK_INLINE void hotspot_begin(struct walk* w) {
  __builtin_memset(w->java.checked_blobs, 0, sizeof(w->java.checked_blobs));
  w->java.last_name = 0;
  w->java.last_kind = BLOB_STUB;
  const __u64 counter = w->jvm.compile_counter;
  w->java.compiles = 0;
  if (counter && !read_user(w, &w->java.compiles, 8, counter)) w->java.compiles++;
}

// Whether the next step is hotspot_step()'s, not the native unwinder's.
WALK_INLINE int hotspot_claims(const struct walk* w) {
  return w->at.java.settled || in_range(&w->jvm.code_cache, w->at.regs.pc);
}

// Moves to the caller of a frame that may be half built, and describes it in w->java.top_frame.
WALK_INLINE int leave_top_frame(struct walk* w) {
  const __u64 pc = w->at.regs.pc;
  struct raw_frame* frame = &w->java.top_frame;
  frame->address = pc;
  frame->kind = FRAME_STUB;
  frame->flags = w->at.interrupted ? FRAME_EXACT_PC : 0;
  frame->detail = 0;
  w->java.top.kind = BLOB_STUB;
  if (read_user_or_to_page_end(w, w->java.code, HOTSPOT_CODE_BYTES, HOTSPOT_CODE_BYTES,
                               pc - HOTSPOT_CODE_BEFORE)) {
    return stop_walk(w, STOP_JAVA_UNKNOWN_CODE);
  }
  if (in_range(&w->jvm.interpreter, pc)) return leave_top_interpreter(w);
  if (!find_top_blob(w)) return stop_walk(w, STOP_JAVA_UNKNOWN_CODE);
  const struct hotspot_blob* top = &w->java.top;
  if (!is_method_blob(top->kind)) return leave_top_stub(w);
  frame->kind = FRAME_COMPILED;
  frame->address = top->start;
  frame->detail = (__u64)top->compile_id << 32 | (__u32)(pc - top->code);
  return leave_top_method(w);
}

// After a method's code come the trampolines that it calls to reach the interpreter, and the
// handler that calls itself to deoptimise. They have no frame: their caller is the method.
WALK_INLINE int has_left_trampoline(const struct walk* w, __u64 pc) {
  const struct hotspot_blob* top = &w->java.top;
  return top->kind == BLOB_NMETHOD && pc >= top->stubs &&
         (w->java.top_frame.flags & FRAME_OUTER_ONLY) &&
         w->at.regs.pc - top->start < top->end - top->start;
}

// A frame that was interrupted, or that called native code or a stub.
WALK_FUNCTION(step_top_frame, struct walk* w) {
  struct hotspot_position* at = &w->at.java;
  const int called_out = !w->at.interrupted && !at->call_out_depth;
  // Generated code keeps the thread in a register: all there is to go by without the slot.
  if (w->at.interrupted && !at->thread_checked) at->thread = w->at.gpr[THREAD_REGISTER];
  const __u64 pc = w->at.regs.pc;
  const __u64 sp = w->at.regs.sp;
  const int left = leave_top_frame(w);
  if (w->at.stop || (left && has_left_trampoline(w, pc))) return 0;
  const struct raw_frame* frame = &w->java.top_frame;
  if (emit_frame(w, frame->kind, frame->flags, frame->address, frame->detail)) return 0;
  if (called_out || (!at->call_out_depth && w->java.top.kind == BLOB_NATIVE_WRAPPER)) {
    at->call_out_depth = w->depth;
    at->call_out_is_wrapper = w->java.top.kind == BLOB_NATIVE_WRAPPER;
  }
  if (left) return 0;
  // Code that runs outside Java, such as a signature handler, has left an anchor below itself.
  if (!read_thread_anchor(w) || !anchor_is_ahead(w)) return stop_walk(w, STOP_JAVA_TOP_FRAME);
  const struct hotspot_blob* top = &w->java.top;
  if (frame->kind != FRAME_STUB || !frame->detail || w->java.anchor.sp == sp ||
      (w->java.anchor.pc >= top->start && w->java.anchor.pc < top->end)) {
    return stop_walk(w, STOP_JAVA_TOP_FRAME);
  }
  move_to_anchor(w);
  return 0;
}

// Emits one or more frames from w->at on and moves to their caller, or sets w->at.stop.
WALK_INLINE void hotspot_step(struct walk* w) {
  struct hotspot_position* at = &w->at.java;
  if (!at->settled && at->anchor.sp) {
    // Back from the native frames below an entry frame, whose anchor is exact.
    w->java.anchor = at->anchor;
    at->anchor.sp = 0;
    if (anchor_is_ahead(w)) move_to_anchor(w);
  }
  if (at->settled) {
    step_settled_frames(w);
  } else {
    step_top_frame(w);
  }
}

// The native unwinder gave up, with the reason in w->at.stop. If an anchor leads to older Java
// frames, emits FRAME_GAP, moves there and clears the reason.
WALK_FUNCTION(hotspot_recover, struct walk* w) {
  w->java.anchor = w->at.java.anchor;
  if (!w->at.java.passed_entry && !read_thread_anchor(w)) return 0;
  if (!anchor_is_ahead(w) || emit_frame(w, FRAME_GAP, 0, 0, w->at.stop)) return 0;
  w->at.stop = STOP_NONE;
  move_to_anchor(w);
  return 1;
}
