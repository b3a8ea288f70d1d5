// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: the caller of a stub or adapter that may be at any instruction.
#pragma once

#include "bpf/unwind/hotspot_x86_ahead.h"

#define SAVED_R13 16  // In the block that HotSpot's pusha writes.

#define PUSHF "\x9c"
#define LEA_R13_ABOVE_RSP "\x4c\x8d\x6c\x24\x08"
#define MOV_R13_RSP "\x4c\x8b\xec"

// Whether the adapter has yet to set r13, which may then be that of an older frame.
WALK_FUNCTION(adapter_sets_r13_next, struct walk* w) {
  for (int i = 0; i < 64; i++) {
    const __u64 word = code_word(w, i);
    if (STARTS_WITH(word, MOV_R13_RSP) || STARTS_WITH(word, LEA_R13_ABOVE_RSP)) return 1;
    // mov rsp,r13, or the jump that ends the adapter: through rcx or r11.
    if (STARTS_WITH(word, "\x49\x8b\xe5") || STARTS_WITH(word, "\xff\xe1") ||
        STARTS_WITH(word, "\x41\xff\xe3")) {
      break;
    }
  }
  return 0;
}

// An adapter moves its return address down, and that copy outlives the call. Where it lies one
// frame under the real one, it passes for a method that called itself.
WALK_FUNCTION(sp_may_hold_stale_copy, struct walk* w) {
  for (int i = 0; i < 4; i++) {
    const __u64 slot = w->at.regs.sp + (__u64)8 * i;
    const __u64 pc = stack_word(w, slot);
    if (!in_range(&w->jvm.code_cache, pc) || !find_site(w, pc)) continue;
    if (w->java.site.kind != BLOB_NMETHOD) continue;
    const __u64 blob = w->java.site.blob;
    const __u64 next = stack_word(w, slot + w->java.site.frame_size);
    if (in_range(&w->jvm.code_cache, next) && find_site(w, next) && w->java.site.blob == blob) {
      return 1;
    }
  }
  return 0;
}

// r13 is the caller's sp, or the place of its return address, and rax holds that address while it
// is off the stack.
WALK_FUNCTION(leave_adapter, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  if (!w->at.interrupted) {  // It saved every register to have the call site patched.
    const __u64 saved = sp + (__u32)next_stack_release(w);
    return try_return_at(w, stack_word(w, saved + SAVED_R13), CALLS_METHOD);
  }
  const __u64 r13 = w->at.gpr[REG_13];
  const __u64 rax = w->at.gpr[REG_AX];
  if (CODE_AT(w, -1, "\x58" MOV_R13_RSP) && try_caller(w, rax, sp, fp, CALLS_ANY))
    return 1;  // pop rax
  if (adapter_sets_r13_next(w) && try_leaf(w, CALLS_ANY)) return 1;
  // An entry barrier is too long for that look ahead, and r13 is stale all through it.
  if ((sp & 8) && !HAS_JUST_PASSED(w, MOV_R13_RSP) && !HAS_JUST_PASSED(w, LEA_R13_ABOVE_RSP) &&
      try_leaf(w, CALLS_METHOD)) {
    return 1;
  }
  // A compiled caller's sp is aligned, so an odd r13 is the place of the return address.
  if ((r13 & 8) && r13 - sp < MAX_STUB_FRAME && try_return_at(w, r13, CALLS_ANY)) return 1;
  // rax first: just after the stack has grown, the word at sp is stale.
  if (r13 - sp < MAX_STACK_ARGUMENTS && try_caller(w, rax, r13, fp, CALLS_ANY)) return 1;
  if (r13 - sp - 9 < MAX_STACK_ARGUMENTS && try_caller(w, stack_word(w, sp), r13, fp, CALLS_ANY)) {
    return 1;
  }
  if (try_leaf(w, CALLS_ANY)) return 1;
  return try_caller(w, rax, sp, fp, CALLS_ANY);
}

// The call stub and upcall stubs are called from C, and keep a frame pointer.
WALK_FUNCTION(leave_entry_stub, struct walk* w) {
  if (CODE_AT(w, 0, PUSH_RBP MOV_RBP_RSP) || CODE_AT(w, 0, RET)) return try_leaf(w, CALLS_NATIVE);
  if (CODE_AT(w, -1, PUSH_RBP MOV_RBP_RSP)) return try_pushed(w, CALLS_NATIVE);
  return try_link_at(w, w->at.regs.fp, CALLS_NATIVE);
}

WALK_FUNCTION(leave_continuation_stub, struct walk* w) {
  if (CODE_AT(w, 0, POP_RBP RET)) return try_pushed(w, CALLS_ANY);
  if (CODE_AT(w, 0, RET)) return try_leaf(w, CALLS_ANY);
  return leave_for_frozen_frames(w);
}

// C2's stubs hand an exception on with the thrower's pc in rdx, and no frame.
WALK_FUNCTION(leave_exception_stub, struct walk* w) {
  if (!w->at.interrupted || !w->java.top.frame_size) return 0;
  if (CODE_AT(w, 0, POP_RBP POP_RDX JMP_R11)) return try_pushed(w, POLLS);
  const __u64 offset = w->at.regs.pc - w->java.top.code;
  int pc_is_in_rdx =
      CODE_AT(w, -1, POP_RDX JMP_R11) || (offset == 0 && CODE_AT(w, 0, PUSH_RDX SUB_RSP_8));
  for (int back = 5; back < 60 && !pc_is_in_rdx; back++) {
    pc_is_in_rdx = offset >= (__u64)back &&
                   STARTS_WITH(code_word(w, -back), ADD_RSP_8 "\x08" POP_RDX "\x4c\x8b\xc0");
  }
  return pc_is_in_rdx && try_caller(w, w->at.gpr[REG_DX], w->at.regs.sp, w->at.regs.fp, POLLS);
}

// Where the instructions around pc leave no doubt.
WALK_FUNCTION(leave_stub_edge, struct walk* w) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  // The nmethod entry barrier pushes -1 before its frame.
  if (fp - sp < MAX_STUB_FRAME && stack_word(w, fp + 8) == ~0ULL &&
      try_return_at(w, fp + 16, CALLS_TOP)) {
    return 1;
  }
  if (!w->at.interrupted) return 0;
  if (CODE_AT(w, -1, LEAVE "\x59\xff\xe1")) return try_leaf(w, POLLS);  // pop rcx; jmp rcx
  if (CODE_AT(w, -2, LEAVE "\x59\xff\xe1")) return try_caller(w, w->at.gpr[REG_CX], sp, fp, POLLS);
  __u64 slot = 0;
  if (CODE_AT(w, 0, RET) || CODE_AT(w, 0, PUSH_RBP MOV_RBP_RSP) ||
      w->at.regs.pc == w->java.top.code) {
    slot = sp;
  } else if (CODE_AT(w, -1, PUSH_RBP MOV_RBP_RSP)) {
    slot = sp + 8;
  } else if ((CODE_AT(w, -7, SUB_RSP_32) || CODE_AT(w, -4, SUB_RSP_8)) && stores_rbp(w)) {
    slot = sp + w->java.top.frame_size - 8;
  }
  return slot &&
         (try_return_at(w, slot, CALLS_TOP) || try_return_at(w, slot, CALLS_ANY) ||
          try_return_at(w, slot, CALLS_NATIVE) || (CODE_AT(w, 0, RET) && try_leaf(w, POLLS)));
}

// Most stubs are called directly, so the call instruction proves the return address.
WALK_FUNCTION(leave_called_stub, struct walk* w) {
  const __u64 fp = w->at.regs.fp;
  if (fp - w->at.regs.sp < MAX_STUB_FRAME && try_link_at(w, fp, CALLS_TOP)) return 1;
  if (w->at.interrupted && try_leaf(w, CALLS_TOP)) return 1;
  return w->java.top.frame_size && try_sized(w, 0, CALLS_TOP);
}

// Whether rbp is this stub's own. C1 never touches it, so it may be that of a much older frame.
WALK_INLINE int stub_owns_frame_pointer(struct walk* w, __u64 limit) {
  const __u64 sp = w->at.regs.sp;
  const __u64 fp = w->at.regs.fp;
  if (fp - sp >= limit) return 0;
  // Those frames are larger, and what lies under sp may be left from one.
  if (fp - sp < 64 || HAS_JUST_PASSED(w, PUSH_RBP MOV_RBP_RSP PUSHF)) return 1;
  return !is_interpreted_frame(w, sp, fp) && !entry_call_wrapper(w, sp, fp);
}

// Deoptimisation pushes empty interpreted frames that all have one pc, then a frame of its own, and
// fills them in from the oldest. None is cleared, so any can look like a whole interpreted frame.
WALK_FUNCTION(leave_unpacking_stub, struct walk* w) {
  if (w->java.top.kind != BLOB_DEOPTIMIZATION) return 0;
  const __u64 fp = w->at.regs.fp;
  const __u64 size = w->java.top.frame_size;
  const int is_whole = fp + 16 - (w->at.regs.sp + size) <= 8;
  if (!is_whole && !stub_owns_frame_pointer(w, size + 32)) return 0;
  const __u64 caller_fp = stack_word(w, fp);
  const __u64 pc = stack_word(w, fp + 8);
  if (!in_range(&w->jvm.interpreter, pc)) return 0;
  w->at.java.unpacking_pc = pc;
  return take_caller(w, pc, fp + 16, caller_fp, 1);
}

// A stub of a fixed size that was jumped to, or whose call site has been patched since.
WALK_FUNCTION(leave_sized_stub, struct walk* w) {
  if (!w->java.top.frame_size) return 0;
  const __u32 check = w->java.top.kind == BLOB_SAFEPOINT ? POLLS : CALLS_ANY;
  const __u64 fp = w->at.regs.fp;
  if (stub_owns_frame_pointer(w, w->java.top.frame_size + 32)) {
    if (try_link_at(w, fp, check)) return 1;
    // A stub that has found an exception's handler returns to that.
    if (fp + 16 == w->at.regs.sp + w->java.top.frame_size && try_link_at(w, fp, POLLS)) return 1;
  }
  if (w->at.interrupted && (w->at.regs.sp & 8) && !CODE_AT(w, 0, POP_TO_STACK) &&
      try_leaf(w, CALLS_ANY))
    return 1;
  return try_sized(w, w->at.regs.sp & 8, check);
}

// The VM calls stubs too: to copy arrays, flush the instruction cache or probe memory.
WALK_FUNCTION(leave_stub_for_native, struct walk* w) {
  if (w->java.top.frame_size || !w->at.interrupted) return 0;
  // At an aligned sp lies the saved rbp, and what that points at can look like the end of a call.
  // Just after the stack has grown, the word there is stale.
  const int has_grown = CODE_AT(w, -4, SUB_RSP_8) || CODE_AT(w, -7, SUB_RSP_32);
  return ((w->at.regs.sp & 8) && !has_grown && try_leaf(w, CALLS_NATIVE)) ||
         (stub_owns_frame_pointer(w, 256) && try_link_at(w, w->at.regs.fp, CALLS_NATIVE));
}

// A stub of no fixed size that was jumped to, or called through a register.
WALK_FUNCTION(leave_unsized_stub, struct walk* w) {
  if (w->java.top.frame_size) return 0;
  if (stub_owns_frame_pointer(w, MAX_STUB_FRAME) && try_link_at(w, w->at.regs.fp, CALLS_ANY)) {
    return 1;
  }
  if (w->at.interrupted && try_leaf(w, CALLS_ANY)) return 1;
  // Those that pass an exception on align the stack for a call, and end with the pc in rdx.
  const __u64 sp = w->at.regs.sp;
  if (CODE_AT(w, 0, JMP_RBX)) {
    return try_caller(w, top_register(w, REG_DX), sp, w->at.regs.fp, CALLS_ANY);
  }
  const int padded = CODE_AT(w, 0, ADD_RSP_8 "\x08") || CODE_AT(w, -4, SUB_RSP_8 "\x08") ||
                     CODE_AT(w, -14, SUB_RSP_8 "\x08" MOV_R10);
  return padded && try_return_at(w, sp + 8, CALLS_ANY);
}

// Between two such frames the stub looks like one at its entry, whose caller is the empty frame.
WALK_FUNCTION(note_empty_caller, struct walk* w) {
  if (w->java.top.kind != BLOB_DEOPTIMIZATION) return 0;
  const __u64 pc = w->at.regs.pc;
  if (in_range(&w->jvm.interpreter, pc) && !interpreter_last_sp(w, w->at.regs.fp)) {
    w->at.java.unpacking_pc = pc;
  }
  return 0;
}

WALK_INLINE int leave_top_stub(struct walk* w) {
  const __u32 kind = w->java.top.kind;
  const __u64 pc = w->at.regs.pc;
  w->java.top_frame.detail = w->java.top.start;
  if (kind == BLOB_DISPATCH) return scan_for_return(w, 4, CALLS_METHOD);
  if (kind == BLOB_ADAPTER) {
    const int pushed = bytes_pushed_by_barrier(w);
    if (pushed >= 0 && try_return_at(w, w->at.regs.sp + pushed, CALLS_ANY)) return 1;
    return !sp_may_hold_stale_copy(w) && (leave_adapter(w) || scan_for_return(w, 4, CALLS_METHOD));
  }
  if (kind == BLOB_UPCALL || in_range(&w->jvm.call_stub, pc)) return leave_entry_stub(w);
  if (in_range(&w->jvm.continuations.stubs, pc)) return leave_continuation_stub(w);
  const int left = leave_exception_stub(w) || leave_stub_edge(w) || leave_called_stub(w) ||
                   leave_unpacking_stub(w) || leave_sized_stub(w) || leave_stub_for_native(w) ||
                   scan_for_return(w, 64, CALLS_TOP) || leave_unsized_stub(w);
  if (left) note_empty_caller(w);
  return left;
}
