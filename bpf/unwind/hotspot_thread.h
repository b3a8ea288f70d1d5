// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The current JavaThread, and anchors: HotSpot's own record of where Java code called out.
#pragma once

#include "bpf/unwind/hotspot_memory.h"

#define MAX_STACK_BYTES (1ULL << 30)  // The most that -Xss takes.

// Sets w->at.java.thread to the Thread that owns this stack. False if there is none, and on the
// host, where what it holds is out of date.
WALK_FUNCTION(find_java_thread, struct walk* w) {
  if (w->on_host) return 0;
  struct hotspot_position* at = &w->at.java;
  if (at->thread_checked) return at->thread != 0;
  at->thread_checked = 1;
  const struct hotspot_thread_fields* fields = &w->jvm.thread;
  if (fields->slot) at->thread = user_word(w, w->at.thread_pointer + fields->slot);
  if (!at->thread) return 0;
  const __u64 used = user_word(w, at->thread + fields->stack_base) - w->at.regs.sp;
  if (used > MAX_STACK_BYTES || used > user_word(w, at->thread + fields->stack_size))
    at->thread = 0;
  return at->thread != 0;
}

// Reads the thread's anchor into w->java.anchor. A GC thread has other data there.
WALK_INLINE int read_thread_anchor(struct walk* w) {
  return !w->at.java.passed_entry && find_java_thread(w) &&
         !read_user(w, &w->java.anchor, sizeof(w->java.anchor),
                    w->at.java.thread + w->jvm.thread.anchor);
}

// Completes w->java.anchor. False unless it is in generated code, at or below the current frame.
WALK_FUNCTION(anchor_is_ahead, struct walk* w) {
  struct hotspot_anchor* anchor = &w->java.anchor;
  if (!anchor->sp || anchor->sp - w->at.regs.sp >= MAX_STACK_BYTES) return 0;
  if (!anchor->pc) anchor->pc = stack_word(w, anchor->sp - 8);
  anchor->pc = CODE_ADDRESS(anchor->pc);
  return in_range(&w->jvm.code_cache, anchor->pc);
}

WALK_INLINE void move_to_anchor(struct walk* w) {
  move_to(w, w->java.anchor.pc, w->java.anchor.sp, w->java.anchor.fp);
  w->at.java.anchor.sp = 0;
  w->at.java.settled = 1;
}

// The JavaCallWrapper of the call stub's frame at fp, or 0 if this is no such frame.
WALK_INLINE __u64 entry_call_wrapper(struct walk* w, __u64 sp, __u64 fp) {
  if (fp - sp >= PAGE_BYTES * 2) return 0;  // Only arguments lie between them.
  const __u64 wrapper = stack_word(w, fp + w->jvm.call_wrapper_slot);
  return wrapper - fp - 1 < PAGE_BYTES ? wrapper : 0;
}

// Hands the caller of a call stub or upcall stub to the native unwinder. The anchor, which is on
// the stack, says where Java frames go on below the native ones.
WALK_FUNCTION(leave_entry_frame, struct walk* w, __u64 anchor, __u64 fp) {
  struct hotspot_position* at = &w->at.java;
  at->anchor.sp = stack_word(w, anchor);
  at->anchor.pc = stack_word(w, anchor + 8);
  at->anchor.fp = stack_word(w, anchor + 16);
  at->passed_entry = 1;
  at->settled = 0;
  const __u64 caller_fp = stack_word(w, fp);
  const __u64 pc = stack_word(w, fp + 8);
  if (!pc) return stop_walk(w, STOP_UNREADABLE_STACK);
  move_to(w, pc, fp + 16, caller_fp);
  return 0;
}
