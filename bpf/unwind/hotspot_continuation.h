// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Virtual threads. After a yield, most of their frames stay frozen in StackChunks on the heap, and
// the oldest frame on the real stack returns to a barrier. Below them all is the carrier thread's
// Continuation.enterSpecial frame, which holds a ContinuationEntry.
#pragma once

#include "bpf/unwind/hotspot_blob.h"
#include "bpf/unwind/hotspot_interpreter.h"
#include "bpf/unwind/hotspot_thread.h"

#define ENTRY_PARENT 8
#define ENTRY_CONTINUATION 16
#define ENTER_SPECIAL_FRAME 80
#define MAX_STACK_ARGUMENTS 2200  // 255 words, and padding.
#define MAX_EMPTY_CHUNKS 8

// Sets w->at.java.continuation_entry to the next one down the stack. False if there is none.
WALK_FUNCTION(find_continuation_entry, struct walk* w) {
  if (!w->jvm.continuations.return_barrier) return 0;
  struct hotspot_position* at = &w->at.java;
  if (!at->continuation_known) {
    if (!find_java_thread(w)) return 0;
    at->continuation_entry = user_word(w, at->thread + w->jvm.thread.continuation_entry);
    at->continuation_known = 1;
  }
  return at->continuation_entry != 0;
}

WALK_INLINE int continuation_entry_is_within(struct walk* w, __u64 bytes) {
  return find_continuation_entry(w) && w->at.java.continuation_entry - w->at.regs.sp < bytes;
}

// Moves to the caller of enterSpecial. That frame is never emitted below the top: a return barrier
// does not tell where its code is.
WALK_FUNCTION(leave_continuation, struct walk* w) {
  const __u64 entry = w->at.java.continuation_entry;
  w->at.java.continuation_entry = stack_word(w, entry + ENTRY_PARENT);
  const __u64 end = entry + ENTER_SPECIAL_FRAME;
  const __u64 fp = stack_word(w, end - 16);
  move_to(w, stack_word(w, end - 8), end, fp);
  return 1;
}

WALK_INLINE __u64 heap_reference(struct walk* w, __u64 address) {
  const struct hotspot_continuations* heap = &w->jvm.continuations;
  const __u64 word = user_word(w, address);
  if (heap->reference_form == REFERENCE_COMPRESSED) {
    const __u64 narrow = (__u32)word;
    return narrow ? heap->heap_base + (narrow << (heap->reference_shift & 31)) : 0;
  }
  return heap->reference_form == REFERENCE_COLORED ? ZGC_ADDRESS(word) : word;
}

// In a frozen frame, what was a stack address is a word offset from its own place.
WALK_INLINE void move_to_frozen(struct walk* w, __u64 link, __u64 sp) {
  const __u64 fp = link + 8 * stack_word(w, link);
  move_to(w, stack_word(w, link + 8), sp, fp);
}

// Moves to the top frame of the first chunk that has any, from the reference at `field` on, or
// else to the carrier.
WALK_FUNCTION(enter_next_chunk, struct walk* w, __u64 field) {
  const struct hotspot_continuations* fields = &w->jvm.continuations;
  struct hotspot_position* at = &w->at.java;
  for (int i = 0; i < MAX_EMPTY_CHUNKS; i++) {
    at->chunk = heap_reference(w, field);
    if (!at->chunk) return leave_continuation(w);
    const __u64 bottom = user_number(w, at->chunk + fields->bottom, 4);
    if (!bottom) break;
    const __u64 top = user_number(w, at->chunk + fields->sp, 4);
    if (top < bottom) {
      const __u64 stack = at->chunk + fields->stack;
      at->chunk_end = stack + 8 * bottom;
      move_to_frozen(w, stack + 8 * top - 16, stack + 8 * top);
      return 1;
    }
    field = at->chunk + fields->parent;
  }
  return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
}

WALK_INLINE int is_frame_at(const struct walk* w, __u64 index, __u64 address, __u64 detail) {
  KEEP_BOUND(index);
  const struct raw_frame* frame = &w->frames[index & (MAX_FRAMES - 1)];
  return frame->address == address && frame->detail == detail;
}

// Late in a freeze, the frames on the stack are in the chunk too: it then begins with the frame
// that called the freezing code. Drops those from the stack, so that none shows twice.
WALK_FUNCTION(drop_frames_just_frozen, struct walk* w) {
  if (!w->at.java.call_out_depth) return 0;
  __u64 address = w->at.regs.pc;
  __u64 detail = 0;
  if (in_range(&w->jvm.interpreter, address)) {
    detail = interpreter_bcp(w, w->at.regs.fp);
    address = stack_word(w, w->at.regs.fp + METHOD_SLOT);
  } else if (!find_site(w, address)) {
    return 0;
  } else if (is_method_blob(w->java.site.kind)) {
    address = w->java.site.blob;
    detail = (__u64)w->java.site.compile_id << 32 | w->java.site.offset;
  } else {
    detail = w->java.site.blob;
  }
  const __u32 first = w->at.java.call_out_depth - 1;
  if (is_frame_at(w, first, address, detail)) {
    w->depth = first;
  } else if (w->at.java.call_out_is_wrapper && first + 1 < w->depth &&
             is_frame_at(w, first + 1, address, detail)) {
    w->depth = first + 1;
  }
  return 0;
}

WALK_FUNCTION(step_return_barrier, struct walk* w) {
  const struct hotspot_continuations* fields = &w->jvm.continuations;
  // Thawed frames keep their stack arguments between themselves and the entry.
  if (fields->reference_form == REFERENCE_UNKNOWN ||
      !continuation_entry_is_within(w, MAX_STACK_ARGUMENTS)) {
    return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
  }
  const __u64 continuation = stack_word(w, w->at.java.continuation_entry + ENTRY_CONTINUATION);
  if (!user_word(w, continuation)) return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
  if (!enter_next_chunk(w, continuation + fields->tail)) return 0;
  if (w->at.java.chunk) drop_frames_just_frozen(w);
  w->at.java.call_out_depth = 0;
  return 1;
}

WALK_INLINE int leave_chunk(struct walk* w) {
  if (w->at.java.ends_with_chunk) return stop_walk(w, STOP_ROOT);
  return enter_next_chunk(w, w->at.java.chunk + w->jvm.continuations.parent);
}

// A collector may be moving the chunk, so the frame is checked as a top frame would be.
WALK_FUNCTION(step_frozen_interpreted, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  if (fp < w->at.regs.sp || fp >= w->at.java.chunk_end)
    return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
  const __u64 bcp = interpreter_bcp(w, fp);
  const __u64 method = stack_word(w, fp + METHOD_SLOT);
  const __u64 code = user_word(w, method + w->jvm.method_const_method) + w->jvm.const_method_code;
  if (!method || (bcp && bcp - code > MAX_BCI)) return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
  if (emit_frame(w, FRAME_INTERPRETED, 0, method, bcp)) return 0;
  const __u64 first_local = fp + 8 * stack_word(w, fp + FROZEN_LOCALS_SLOT);
  if (first_local + 8 >= w->at.java.chunk_end) return leave_chunk(w);
  const __u64 sp = fp + 8 * stack_word(w, fp + SENDER_SP_SLOT);
  if (sp <= fp) return stop_walk(w, STOP_JAVA_FROZEN_FRAMES);
  move_to_frozen(w, fp, sp);
  return 1;
}

// Leaves a frozen compiled frame that ends at `end`.
WALK_INLINE int leave_frozen_frame(struct walk* w, __u64 end) {
  if (end + 16 >= w->at.java.chunk_end) return leave_chunk(w);
  move_to_frozen(w, end - 16, end);
  return 1;
}
