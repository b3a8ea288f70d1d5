// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: the places where a half-built frame may keep its caller, and the checks that a proposed
// caller must pass. Stale return addresses lie all over a stack.
#pragma once

#include "bpf/unwind/hotspot_continuation.h"

// The code around the top frame's pc.
WALK_INLINE __u64 code_word(const struct walk* w, __s64 from_pc) {
  __u64 index = HOTSPOT_CODE_BEFORE + from_pc;
  if (!__builtin_constant_p(index)) KEEP_BOUND(index);
  return load_unaligned(&w->java.code[index & (HOTSPOT_CODE_BYTES - 1)]);
}
#define CODE_AT(w, from_pc, bytes) STARTS_WITH(code_word(w, from_pc), bytes)

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define PUSH_RDX "\x52"
#define POP_RDX "\x5a"
#define JMP_R11 "\x41\xff\xe3"
#define MOV_RBP_RSP "\x48\x8b\xec"
#define SUB_RSP_8 "\x48\x83\xec"   // An 8-bit operand follows.
#define SUB_RSP_32 "\x48\x81\xec"  // A 32-bit one.
#define ADD_RSP_8 "\x48\x83\xc4"
#define ADD_RSP_32 "\x48\x81\xc4"
#define LEAVE "\xc9"
#define RET "\xc3"
#define CALL "\xe8"
#define JMP "\xe9"
#define POP_TO_STACK "\x48\x8f\x04\x24"  // Ends a copy of a word, such as the return address.
#define JMP_RBX "\xff\xe3"
#define MOV_R10 "\x49\xba"  // A 64-bit operand follows.

WALK_INLINE int subtracts_from_rsp(const struct walk* w, __s64 from_pc) {
  return CODE_AT(w, from_pc, SUB_RSP_8) || CODE_AT(w, from_pc, SUB_RSP_32);
}

// mov [rsp+N],rbp: C2 makes room for a frame before it saves rbp.
WALK_INLINE int stores_rbp(const struct walk* w) {
  return CODE_AT(w, 0, "\x48\x89\x2c\x24") || CODE_AT(w, 0, "\x48\x89\x6c\x24") ||
         CODE_AT(w, 0, "\x48\x89\xac\x24");
}

// Whether one of the last HOTSPOT_CODE_BEFORE bytes of the top blob starts that code.
WALK_FUNCTION has_just_passed(struct walk* w, __u64 code, __u64 mask) {
  if (!w) return 0;
  const __u64 offset = w->at.regs.pc - w->java.top.code;
  for (__u64 back = 3; back <= HOTSPOT_CODE_BEFORE && back <= offset; back++) {
    if ((code_word(w, -(__s64)back) & mask) == code) return 1;
  }
  return 0;
}
#define HAS_JUST_PASSED(w, bytes) \
  has_just_passed(w, LITERAL_WORD(bytes), ~0ULL >> (64 - 8 * (sizeof(bytes) - 1)))

// What must be true of a proposed return address.
enum caller_check {
  CALLS_METHOD,  // It follows a call, which is of a Java method.
  CALLS_ANY,     // It follows a call.
  CALLS_TOP,     // It follows a call whose target is in the top frame's blob.
  POLLS,         // It is any instruction of a compiled method.
  CALLS_NATIVE,  // It follows a call outside the code cache.
};

WALK_INLINE __u64 call_word(const struct walk* w, int before_pc) {
  return load_unaligned(&w->java.call[16 - before_pc]);
}

// ff /2, through a register or memory.
WALK_INLINE int is_indirect_call(__u64 word) { return (word & 0x38ff) == 0x10ff; }

WALK_FUNCTION follows_call(struct walk* w, __u64 pc, __u32 check) {
  if (!w || read_user(w, w->java.call, 16, pc - 16)) return 0;
  const int direct = STARTS_WITH(call_word(w, 5), CALL);
  const int by_register = (call_word(w, 2) & 0xf8ff) == 0xd0ff;
  if (check == CALLS_NATIVE) {
    return direct || is_indirect_call(call_word(w, 2)) || is_indirect_call(call_word(w, 3)) ||
           is_indirect_call(call_word(w, 4)) || is_indirect_call(call_word(w, 6)) ||
           is_indirect_call(call_word(w, 7));
  }
  if (check != CALLS_TOP) return direct || by_register;
  __u64 target = 0;
  if (by_register && STARTS_WITH(call_word(w, 13), MOV_R10)) {
    target = call_word(w, 11);
  } else if (direct) {
    target = pc + (__s32)call_word(w, 4);
  }
  return target >= w->java.top.code && target < w->java.top.end;
}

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
WALK_FUNCTION try_caller(struct walk* w, __u64 pc, __u64 sp, __u64 fp, __u32 check) {
  if (!w || !pc) return 0;
  // A method handle's linker has dropped an argument since the interpreter noted its sp.
  if (in_range(&w->jvm.interpreter, pc) && w->at.regs.sp - sp <= 16) sp = w->at.regs.sp;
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
    if (judge_frame(w, stack_word(w, end - 8), end, next_fp, next_check) == NO_FRAME) return 0;
  }
  return take_caller(w, pc, sp, fp, 1);
}

// The return address is at `slot`, and rbp is still the caller's.
WALK_INLINE int try_return_at(struct walk* w, __u64 slot, __u32 check) {
  return try_caller(w, stack_word(w, slot), slot + 8, w->at.regs.fp, check);
}

WALK_INLINE int try_leaf(struct walk* w, __u32 check) {
  return try_return_at(w, w->at.regs.sp, check);
}

// The caller's rbp is at `link`, under the return address.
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

// For code that has pushed a few registers, but never rbp.
WALK_FUNCTION scan_for_return(struct walk* w, __u32 words, __u32 check) {
  if (!w) return 0;
  for (__u32 i = 0; i < 64 && i < words; i++) {
    if (try_return_at(w, w->at.regs.sp + (__u64)8 * i, check)) return 1;
  }
  return 0;
}

// The operand of the next `add rsp` that is no epilogue, unless a `sub rsp` comes first.
WALK_FUNCTION next_stack_release(struct walk* w) {
  if (!w) return 0;
  for (int i = 0; i < HOTSPOT_CODE_BYTES - HOTSPOT_CODE_BEFORE - 8; i++) {
    const __u64 word = code_word(w, i);
    if (STARTS_WITH(word, SUB_RSP_8) || STARTS_WITH(word, SUB_RSP_32)) return 0;
    if (STARTS_WITH(word, ADD_RSP_8))
      return STARTS_WITH(word >> 32, POP_RBP) ? 0 : word >> 24 & 0x78;
    if (STARTS_WITH(word, ADD_RSP_32)) {
      return STARTS_WITH(word >> 56, POP_RBP) ? 0 : word >> 24 & 0xfff8;
    }
  }
  return 0;
}
