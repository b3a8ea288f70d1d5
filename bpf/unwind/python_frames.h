// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// From one Python frame to its caller.
#pragma once

#include "bpf/unwind/python_code.h"

#define FIRST_ENTRY_OWNER 3  // FRAME_OWNED_BY_CSTACK, and from 3.14 FRAME_OWNED_BY_INTERPRETER.
#define LARGEST_USUAL_FRAME 1024
#define PYTHON_FRAMES_PER_STEP 8

// Leaves the last place for FRAME_PYTHON_THREAD. Non-zero if there is no other.
WALK_INLINE int emit_python(struct walk* w, __u32 kind, __u64 address, __u64 detail) {
  if (w->depth + 1 < w->max_depth) return emit_frame(w, kind, 0, address, detail);
  w->python.flags |= PYTHON_TOO_DEEP;
  return 1;
}

WALK_INLINE int stop_at_unreadable(struct walk* w) {
  w->python.flags |= PYTHON_UNREADABLE;
  return 1;
}

// Reads the frame into the window, which the native walk has done with. From 3.11 its callers lie
// just below it, unless it is a generator's.
WALK_FUNCTION(fill_window_to_frame, struct walk* w, __u64 frame) {
  const __u64 end = frame + w->cpython.frame.size;
  __u64 start = frame;
  if (w->python.last_frame - frame < LARGEST_USUAL_FRAME) {
    start = frame & ~(__u64)(PAGE_BYTES - 1);
    if (end - start > STACK_WINDOW) start = end - STACK_WINDOW;
  }
  __u64 size = end - start;
  KEEP_BOUND(size);
  w->window_size = 0;
  if (size > STACK_WINDOW || read_user(w, w->window, size, start)) return 1;
  w->window_start = start;
  w->window_size = size;
  return 0;
}

// The word at that offset of the frame in the window, from that byte on.
WALK_INLINE __u64 frame_field(const struct walk* w, __u64 frame, __u64 offset) {
  __u64 index = (frame - w->window_start + offset) / 8;
  KEEP_BOUND(index);
  return w->window[index & (STACK_WINDOW / 8 - 1)] >> offset % 8 * 8;
}

// f_lasti, or else how many instructions into its code the frame is.
WALK_INLINE __u64 python_instruction(struct walk* w, __u64 frame, __u64 code) {
  const struct python_layout* layout = &w->cpython;
  __s64 index = (__s64)frame_field(w, frame, layout->frame.instruction);
  if (layout->calls == PYTHON_CALL_PER_FRAME) {
    index = (__s32)index;
  } else {
    __u64 bytecode = code + layout->code.bytecode;
    // Without the GIL, each thread specialises a copy of its own.
    const __u32 copy = frame_field(w, frame, layout->frame.bytecode_copy);
    if (layout->frame.bytecode_copy && copy) {
      bytecode = user_word(w, user_word(w, code + layout->code.bytecode_copies) + 8 + copy * 8ULL);
    }
    index = (index - (__s64)bytecode) >> 1;
  }
  if (index == -1) return 0;  // It has not begun.
  return (__u64)index < PYTHON_NO_INSTRUCTION ? (__u64)index : PYTHON_NO_INSTRUCTION;
}

// Ends the frames of one call of the interpreter. `entry` is its outermost.
WALK_FUNCTION(leave_python_call, struct walk* w, __u64 entry) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (emit_python(w, FRAME_PYTHON_CALL, layout->cframe.previous ? s->cframe : entry, 0)) return 1;
  if (!layout->cframe.previous) return 0;
  // While a call begins, its own link to the caller's frame may not be written yet.
  s->cframe = user_word(w, s->cframe + layout->cframe.previous);
  s->frame = user_word(w, s->cframe + layout->cframe.frame);
  return 0;
}

WALK_INLINE int step_python_frame(struct walk* w) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  const __u64 frame = s->frame;
  if (frame & 7) return stop_at_unreadable(w);
  if ((frame < w->window_start || frame + layout->frame.size > w->window_start + w->window_size) &&
      fill_window_to_frame(w, frame)) {
    return stop_at_unreadable(w);
  }
  s->last_frame = frame;
  s->frame = frame_field(w, frame, layout->frame.previous);
  const __u8 owner = frame_field(w, frame, layout->frame.owner);
  if (layout->calls == PYTHON_ENTRY_IS_OWN_FRAME && owner >= FIRST_ENTRY_OWNER) {
    return leave_python_call(w, frame);
  }
  const __u64 globals = frame_field(w, frame, layout->frame.globals);
  if (globals != s->globals && emit_python(w, FRAME_PYTHON_GLOBALS, globals, 0)) return 1;
  s->globals = globals;
  const __u64 code = frame_field(w, frame, layout->frame.code) & ~7ULL;  // 3.14 tags it.
  if (find_code_print(w, code)) return stop_at_unreadable(w);
  const __u64 detail =
      s->code_print << PYTHON_INSTRUCTION_BITS | python_instruction(w, frame, code);
  if (emit_python(w, FRAME_PYTHON, code, detail)) return 1;
  if (layout->calls == PYTHON_ENTRY_IS_FLAGGED && owner) return leave_python_call(w, frame);
  if (s->frame || !layout->cframe.previous) return 0;
  // A generator that yields may drop the link to its caller before the thread goes there.
  return emit_python(w, FRAME_PYTHON, 0, 0) || leave_python_call(w, frame);
}

// Several at once, since a call costs as much as a frame that needs no read.
WALK_FUNCTION(step_python_frames, struct walk* w) {
  for (__u64 i = 0; i < PYTHON_FRAMES_PER_STEP && w->python.frame; i++) {
    KEEP_BOUND(i);
    if (step_python_frame(w)) return 1;
  }
  return 0;
}
