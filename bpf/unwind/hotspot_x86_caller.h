// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: the instructions and places that lead to the caller of a half-built frame.
#pragma once

#include "bpf/unwind/hotspot_caller.h"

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
WALK_FUNCTION(has_just_passed, struct walk* w, __u64 code, __u64 mask) {
  const __u64 offset = w->at.regs.pc - w->java.top.code;
  for (__u64 back = 3; back <= HOTSPOT_CODE_BEFORE && back <= offset; back++) {
    if ((code_word(w, -(__s64)back) & mask) == code) return 1;
  }
  return 0;
}
#define HAS_JUST_PASSED(w, bytes) \
  has_just_passed(w, LITERAL_WORD(bytes), ~0ULL >> (64 - 8 * (sizeof(bytes) - 1)))

WALK_INLINE __u64 call_word(const struct walk* w, int before_pc) {
  return load_unaligned(&w->java.call[16 - before_pc]);
}

// ff /2, through a register or memory.
WALK_INLINE int is_indirect_call(__u64 word) { return (word & 0x38ff) == 0x10ff; }

WALK_FUNCTION(follows_call, struct walk* w, __u64 pc, __u64 check) {
  if (read_user(w, w->java.call, 16, pc - 16)) return 0;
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

// The return address is at `slot`, and rbp is still the caller's.
WALK_INLINE int try_return_at(struct walk* w, __u64 slot, __u32 check) {
  return try_caller(w, stack_word(w, slot), slot + 8, w->at.regs.fp, check);
}

WALK_INLINE int try_leaf(struct walk* w, __u32 check) {
  return try_return_at(w, w->at.regs.sp, check);
}

// For code that has pushed a few registers, but never rbp.
WALK_FUNCTION(scan_for_return, struct walk* w, __u32 words, __u32 check) {
  for (__u32 i = 0; i < 64 && i < words; i++) {
    if (try_return_at(w, w->at.regs.sp + (__u64)8 * i, check)) return 1;
  }
  return 0;
}

// The operand of the next `add rsp` that is no epilogue, unless a `sub rsp` comes first.
WALK_FUNCTION(next_stack_release, struct walk* w) {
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
