// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: the caller of a compiled method or native wrapper that may be at any instruction.
#pragma once

#include "bpf/unwind/hotspot_x86_caller.h"

#define MAX_PUSHED_BYTES 2560  // A GC barrier may save all the vector registers.

// Whether the last `bytes` of code have made room for the frame.
WALK_FUNCTION(has_allocated_frame, struct walk* w, __u64 bytes) {
  for (__u32 back = 4; back <= HOTSPOT_CODE_BEFORE && back <= bytes; back++) {
    if (subtracts_from_rsp(w, -(__s64)back)) return 1;
  }
  return 0;
}

// Either [bang] push rbp, [mov rbp,rsp], sub rsp; or sub rsp, then a store of rbp.
WALK_FUNCTION(leave_prologue, struct walk* w) {
  if (!w->at.interrupted) return 0;
  const __u64 start = prologue_start(w);
  if (!start) return 0;
  w->java.top_frame.flags |= FRAME_OUTER_ONLY;
  if (w->at.regs.pc <= start) return try_leaf(w, CALLS_METHOD);
  if (has_allocated_frame(w, w->at.regs.pc - start)) {
    return stores_rbp(w) &&
           try_return_at(w, w->at.regs.sp + w->java.top.frame_size - 8, CALLS_METHOD);
  }
  // Stacks are aligned at calls, so sp tells whether rbp has been pushed.
  return w->at.regs.sp & 8 ? try_leaf(w, CALLS_METHOD) : try_pushed(w, CALLS_METHOD);
}

WALK_INLINE int follows_frame_release(const struct walk* w, int from_pc) {
  return CODE_AT(w, from_pc - 4, ADD_RSP_8) || CODE_AT(w, from_pc - 7, ADD_RSP_32);
}

// In the body sp is aligned, but for a moment after a push. So an odd sp means that the frame has
// gone: pc is in the return poll, a jump to rethrow, or the trampoline of a call to the
// interpreter. Padding for a call is the exception, and may hold a stale return address into this
// method.
WALK_INLINE int frame_may_have_gone(struct walk* w) {
  const struct hotspot_blob* top = &w->java.top;
  if (!(w->at.regs.sp & 8)) return 0;
  if (stack_word(w, w->at.regs.sp) - top->start >= top->end - top->start) return 1;
  if (CODE_AT(w, 0, RET) || (CODE_AT(w, -1, POP_RBP) && follows_frame_release(w, -1))) return 1;
  return !(next_stack_release(w) & 8);
}

// add rsp; pop rbp; poll; ret.
WALK_FUNCTION(leave_epilogue, struct walk* w) {
  if (!w->at.interrupted) return 0;
  int left = 0;
  if (CODE_AT(w, 0, POP_RBP) && follows_frame_release(w, 0)) {
    left = try_pushed(w, CALLS_METHOD);
  } else if (frame_may_have_gone(w)) {
    left = try_leaf(w, CALLS_METHOD);
  }
  if (left) w->java.top_frame.flags |= FRAME_OUTER_ONLY;
  return left;
}

// A wrapper keeps a true frame pointer until its `leave`. A method-handle linker has no frame.
WALK_FUNCTION(leave_native_wrapper, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  if (!w->java.top.frame_size) return try_leaf(w, CALLS_METHOD);
  if (fp + 16 == sp + w->java.top.frame_size) return try_link_at(w, fp, CALLS_METHOD);
  if (CODE_AT(w, 0, POP_RBP) && try_pushed(w, CALLS_METHOD)) return 1;
  return fp - sp < w->java.top.frame_size + 256 && !is_interpreted_frame(w, sp, fp) &&
         try_link_at(w, fp, CALLS_METHOD);
}

// The bytes that the pops at pc, or after the call there, will take off the stack. C1 passes
// arguments to one stub that way.
WALK_FUNCTION(pending_pops, struct walk* w) {
  __u64 word = code_word(w, w->at.interrupted && CODE_AT(w, 0, CALL) ? 5 : 0);
  int bytes = 0;
  for (int i = 0; i < 4; i++) {
    if (STARTS_WITH(word, "\x41")) word >>= 8;
    if ((word & 0xf8) != 0x58) break;
    word >>= 8;
    bytes += 8;
  }
  return bytes;
}

// Whether the code near pc saves or restores registers on top of the frame.
WALK_FUNCTION(may_have_pushed, struct walk* w) {
  if (prologue_start(w) || CODE_AT(w, 0, RET)) return 0;
  if (!w->at.interrupted || pending_pops(w) || next_stack_release(w)) return 1;
  if ((code_word(w, -1) & 0xf8) == 0x50) return 1;  // push
  // A yield ends in the frame of the continuation's entry, after mov rsp,[r15+N].
  if (w->java.top.kind == BLOB_NATIVE_WRAPPER && HAS_JUST_PASSED(w, "\x49\x8b\xa7")) return 1;
  // Barriers keep that in slow paths, which end by jumping back.
  for (int i = 0; i < HOTSPOT_CODE_BYTES - HOTSPOT_CODE_BEFORE - 8; i++) {
    const __u64 word = code_word(w, i);
    if ((word & 0xfff8) == 0xe958 && !STARTS_WITH(word, POP_RBP)) return 1;  // pop; jmp
  }
  const __u64 start = w->java.top.frame_complete;
  return w->at.regs.pc > start && has_allocated_frame(w, w->at.regs.pc - start);
}

// In the body, where a few sequences push things for a moment.
WALK_FUNCTION(leave_body, struct walk* w) {
  if (!w->java.top.frame_size) return 0;
  const __u64 sp = w->at.regs.sp;
  __u64 pushed = (__u32)pending_pops(w);
  if (!pushed && (!w->at.interrupted || (sp & 8))) pushed = (__u32)next_stack_release(w);
  if (pushed && !((sp + pushed) & 8) && try_sized(w, pushed, CALLS_METHOD)) return 1;
  if (try_sized(w, sp & 8, CALLS_METHOD)) return 1;
  // Graal saves rbp only when it needs the register, so the caller's may still be in it.
  const __u64 end = sp + w->java.top.frame_size;
  return w->at.interrupted &&
         try_caller(w, stack_word(w, end - 8), end, w->at.regs.fp, CALLS_METHOD);
}

WALK_INLINE int is_just_above_sp(const struct walk* w, __u64 address) {
  return address - w->at.regs.sp - 1 < 48 && !(address & 15);
}

// The intrinsic for String.indexOf pushes up to 48 bytes. It keeps the frame's own sp in rcx, and
// then on top of them.
WALK_FUNCTION(leave_string_search, struct walk* w) {
  if (!w->at.interrupted || !w->java.top.frame_size) return 0;
  const __u64 sp = w->at.regs.sp;
  const __u64 in_rcx = w->at.gpr[REG_CX];
  const __u64 on_top = stack_word(w, sp);
  if (!is_just_above_sp(w, in_rcx) && !is_just_above_sp(w, on_top)) return 0;
  for (int i = -6; i < HOTSPOT_CODE_BYTES - HOTSPOT_CODE_BEFORE - 8; i++) {
    const __u64 word = code_word(w, i);
    // push rcx; mov rbx,rdi. The search then ends with sub rbx,rdi.
    if (i >= 0 && STARTS_WITH(word, "\x51\x48\x8b\xdf")) {
      return is_just_above_sp(w, in_rcx) && try_sized(w, in_rcx - sp, CALLS_METHOD);
    }
    if (STARTS_WITH(word, "\x48\x2b\xdf")) {
      return is_just_above_sp(w, on_top) && try_sized(w, on_top - sp, CALLS_METHOD);
    }
  }
  return 0;
}

// Only with cause: it would pass over a caller that the checks had refused, and take an older one.
WALK_FUNCTION(search_past_pushes, struct walk* w) {
  if (!w->java.top.frame_size || !may_have_pushed(w)) return 0;
  for (__u64 pushed = 16; pushed < MAX_PUSHED_BYTES; pushed += 16) {
    if (try_sized(w, pushed + (w->at.regs.sp & 8), CALLS_METHOD)) return 1;
  }
  return 0;
}

WALK_INLINE int leave_top_method(struct walk* w) {
  const struct hotspot_blob* top = &w->java.top;
  if (leave_prologue(w) || leave_string_search(w) || leave_epilogue(w)) return 1;
  if (top->kind == BLOB_NATIVE_WRAPPER && leave_native_wrapper(w)) return 1;
  return leave_body(w) || search_past_pushes(w);
}
