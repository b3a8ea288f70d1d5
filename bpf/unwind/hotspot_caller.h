// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The checks that the proposed caller of a half-built frame must pass, and what else the rules of
// all architectures use. Stale return addresses lie all over a stack.
#pragma once

#include "bpf/unwind/hotspot_continuation.h"

#define OSR_PROLOGUE_BYTES 48
#define MAX_STUB_FRAME 8192

// The code around the top frame's pc.
WALK_INLINE __u64 code_word(const struct walk* w, __s64 from_pc) {
  __u64 index = HOTSPOT_CODE_BEFORE + from_pc;
  if (!__builtin_constant_p(index)) KEEP_BOUND(index);
  return load_unaligned(&w->java.code[index & (HOTSPOT_CODE_BYTES - 1)]);
}

// What must be true of a proposed return address.
enum caller_check {
  CALLS_METHOD,  // It follows a call, which is of a Java method.
  CALLS_ANY,     // It follows a call.
  CALLS_TOP,     // It follows a call whose target is in the top frame's blob.
  POLLS,         // It is any instruction of a compiled method.
  CALLS_NATIVE,  // It follows a call outside the code cache.
};

// Each architecture defines it.
WALK_INLINE int follows_call(struct walk* w, __u64 pc, __u64 check);

enum frame_verdict { NO_FRAME, LAST_FRAME_TO_CHECK, SIZED_FRAME };

WALK_INLINE int judge_frame(struct walk* w, __u64 pc, __u64 sp, __u64 fp, __u32 check) {
  if (!in_range(&w->jvm.code_cache, pc)) return NO_FRAME;
  if (in_range(&w->jvm.interpreter, pc)) {
    if (check == CALLS_METHOD) {
      const __u64 last_sp = fp - sp < MAX_INTERPRETED_FRAME ? interpreter_last_sp(w, fp) : 0;
      if (!last_sp || last_sp > sp + PAGE_BYTES) return NO_FRAME;
    }
    return is_interpreted_frame(w, sp, fp) ? LAST_FRAME_TO_CHECK : NO_FRAME;
  }
  if (pc == w->jvm.call_stub_return) {
    return entry_call_wrapper(w, sp, fp) ? LAST_FRAME_TO_CHECK : NO_FRAME;
  }
  if (pc == w->jvm.continuations.return_barrier) return LAST_FRAME_TO_CHECK;
  if (!find_site(w, pc)) return NO_FRAME;
  const struct hotspot_site* site = &w->java.site;
  if (site->kind == BLOB_UPCALL) {  // It calls through memory.
    const int holds_anchor = fp - (sp + site->frame_data) < PAGE_BYTES;
    return holds_anchor && follows_call(w, pc, CALLS_NATIVE) ? LAST_FRAME_TO_CHECK : NO_FRAME;
  }
  if (check != POLLS && !site->remembered && !site->deoptimized && !follows_call(w, pc, check)) {
    return NO_FRAME;
  }
  if (!site->frame_size || (sp & 15)) return NO_FRAME;
  // The one wrapper that calls methods is enterSpecial, whose sp may be off.
  if (site->kind == BLOB_NATIVE_WRAPPER && site->frame_size == ENTER_SPECIAL_FRAME) {
    return w->jvm.continuations.return_barrier ? LAST_FRAME_TO_CHECK : SIZED_FRAME;
  }
  return site->kind == BLOB_NMETHOD || check != CALLS_METHOD ? SIZED_FRAME : NO_FRAME;
}

WALK_INLINE int take_caller(struct walk* w, __u64 pc, __u64 sp, __u64 fp, int settled) {
  move_to(w, pc, sp, fp);
  w->at.java.settled = settled;
  return 1;
}

// Moves to the proposed caller if it passes the check, and its own caller is a frame too.
WALK_FUNCTION(try_caller, struct walk* w, __u64 pc, __u64 sp, __u64 fp, __u32 check) {
  if (!pc) return 0;
  pc = CODE_ADDRESS(pc);
  if (in_range(&w->jvm.interpreter, pc) && w->at.regs.sp - sp <= CALLER_OVERLAP) sp = w->at.regs.sp;
  if (sp - w->at.regs.sp >= MAX_INTERPRETED_FRAME) return 0;
  if (in_range(&w->jvm.code_cache, pc) == (check == CALLS_NATIVE)) return 0;
  if (check == CALLS_NATIVE || check == CALLS_TOP) {
    // That is proof enough, and code that calls a stub may have pushed things first.
    return follows_call(w, pc, check) && take_caller(w, pc, sp, fp, 0);
  }
  const int verdict = judge_frame(w, pc, sp, fp, check);
  if (verdict == NO_FRAME) return 0;
  if (verdict == SIZED_FRAME) {
    const __u64 end = sp + w->java.site.frame_size;
    const __u64 next_fp = stack_word(w, end - 16);
    const __u32 next_check = is_method_blob(w->java.site.kind) ? CALLS_METHOD : CALLS_ANY;
    if (judge_frame(w, CODE_ADDRESS(stack_word(w, end - 8)), end, next_fp, next_check) == NO_FRAME)
      return 0;
  }
  return take_caller(w, pc, sp, fp, 1);
}

// The caller's fp is at `link`, under the return address.
WALK_INLINE int try_link_at(struct walk* w, __u64 link, __u32 check) {
  if (link - w->at.regs.sp >= MAX_INTERPRETED_FRAME) return 0;
  const __u64 fp = stack_word(w, link);
  return try_caller(w, stack_word(w, link + 8), link + 16, fp, check);
}

WALK_INLINE int try_pushed(struct walk* w, __u32 check) {
  return try_link_at(w, w->at.regs.sp, check);
}

// The frame has its fixed size, and `pushed` bytes on top.
WALK_INLINE int try_sized(struct walk* w, __u64 pushed, __u32 check) {
  return try_link_at(w, w->at.regs.sp + pushed + w->java.top.frame_size - 16, check);
}

// Only the sampled frame has its registers.
WALK_INLINE __u64 top_register(const struct walk* w, int number) {
  return w->at.interrupted ? w->at.gpr[number] : 0;
}

WALK_INLINE __u64 numbered_register(const struct walk* w, __u64 number) {
  KEEP_BOUND(number);
  return w->at.gpr[number & (USER_REGISTERS - 1)];
}

WALK_INLINE void name_top_method(struct walk* w, __u64 method, __u64 bcp) {
  if (!method) return;
  w->java.top_frame.kind = FRAME_INTERPRETED;
  w->java.top_frame.address = method;
  w->java.top_frame.detail = bcp;
}

// The index of the method entry that holds pc, or -1.
WALK_FUNCTION(find_method_entry, struct walk* w) {
  const __u32 offset = w->at.regs.pc - w->jvm.interpreter.begin;
  for (int i = 0; i < HOTSPOT_METHOD_ENTRIES; i++) {
    const struct hotspot_method_entry* entry = &w->jvm.method_entries[i];
    if (offset - entry->begin < entry->end - entry->begin) return i;
  }
  return -1;
}

// Where the prologue that holds pc starts, or 0. C1 puts a second one at the OSR entry.
WALK_INLINE __u64 prologue_start(const struct walk* w) {
  const struct hotspot_blob* top = &w->java.top;
  const __u64 pc = w->at.regs.pc;
  if (pc < top->frame_complete) return top->is_osr ? top->code : top->verified_entry;
  const int second = top->is_osr && top->osr_entry >= top->frame_complete;
  return second && pc - top->osr_entry < OSR_PROLOGUE_BYTES ? top->osr_entry : 0;
}

// The stubs that thaw frames build them below the entry: what is still frozen comes next.
WALK_INLINE int leave_for_frozen_frames(struct walk* w) {
  if (!find_continuation_entry(w)) return 0;
  const __u64 entry = w->at.java.continuation_entry;
  if (entry - w->at.regs.sp >= MAX_STACK_BYTES) return 0;
  return take_caller(w, w->jvm.continuations.return_barrier, entry, 0, 1);
}
