// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: finds the caller of code that has no table by following its instructions from the pc, up
// to where they save, load or use the return address. Only what moves addresses between registers
// and the stack is carried out; any other result is unknown. Conditions don't matter, since every
// path through a function leaves its frame in the same way.
#pragma once

#include "bpf/unwind/primitives.h"

#define MAX_STEPS_AHEAD 128  // A GC barrier takes up to 100 to save and restore all registers.
#define MAX_PATH_FRAME (1 << 20)

#define PUSH_LINK 0xa9bf7bfd  // stp x29, x30, [sp, #-16]!
#define POP_LINK 0xa8c17bfd   // ldp x29, x30, [sp], #16
#define JUMP_THROUGH_X16 0xd61f0200
#define RET_INSTRUCTION 0xd65f03c0

enum path_event {
  PATH_GOES_ON,
  PATH_LOST,
  PATH_SAVES_LINK,  // x29 and x30 are about to be stored at `link`.
  PATH_LOADS_LINK,  // They have been loaded from there.
  PATH_RETURNS,
  PATH_JUMPS,  // Out of the function, or to an unknown place.
};

WALK_INLINE __u32 bits_at(__u32 instruction, int low, int count) {
  return instruction >> low & ((1U << count) - 1);
}

WALK_INLINE __s64 signed_bits_at(__u32 instruction, int low, int count) {
  return (__s64)((__u64)instruction << (64 - low - count)) >> (64 - count);
}

WALK_INLINE int is_direct_call(__u32 instruction) { return instruction >> 26 == 0x25; }

WALK_INLINE int is_register_call(__u32 instruction) {
  return (instruction & 0xfefff000) == 0xd63f0000;  // blr, with or without authentication.
}

// What adr or adrp at `pc` gives.
WALK_INLINE __u64 relative_address(__u32 instruction, __u64 pc) {
  const __s64 offset = signed_bits_at(instruction, 5, 19) * 4 + bits_at(instruction, 29, 2);
  return instruction >> 31 ? (pc & ~0xfffULL) + offset * 0x1000 : pc + offset;
}

WALK_INLINE int path_knows(const struct walk* w, __u32 number) {
  return (w->path.known >> number & 1) != 0;
}

// 0 if it is unknown.
WALK_INLINE __u64 path_register(const struct walk* w, __u64 number) {
  KEEP_BOUND(number);
  return w->path.x[number & 31] & -(w->path.known >> (number & 31) & 1);
}

WALK_INLINE int set_path_register(struct walk* w, __u64 number, __u64 value, __u64 known) {
  KEEP_BOUND(number);
  w->path.x[number & 31] = value;
  w->path.known = (w->path.known & ~(1ULL << (number & 31))) | (known & 1) << (number & 31);
  return PATH_GOES_ON;
}

// For the instructions in which 31 is the zero register, not sp.
WALK_INLINE int set_path_result(struct walk* w, __u32 number, __u64 value, __u64 known) {
  return number == 31 ? (int)PATH_GOES_ON : set_path_register(w, number, value, known);
}

WALK_FUNCTION(follow_arithmetic, struct walk* w, __u32 instruction) {
  const __u32 to = bits_at(instruction, 0, 5);
  const __u32 from = bits_at(instruction, 5, 5);
  const __u32 other = bits_at(instruction, 16, 5);
  const __u64 value = path_register(w, from);
  const __u64 sign = instruction >> 30 & 1 ? -1 : 1;
  if ((instruction & 0xbf800000) == 0x91000000) {  // add or sub of a constant
    const __u64 amount = (__u64)bits_at(instruction, 10, 12) << 12 * bits_at(instruction, 22, 1);
    return set_path_register(w, to, value + sign * amount, path_knows(w, from));
  }
  if ((instruction & 0xbfe0fc00) == 0x8b206000) {  // The same of a register, in the form for sp.
    return set_path_register(w, to, value + sign * path_register(w, other),
                             path_knows(w, from) & path_knows(w, other));
  }
  if ((instruction & 0xfffffc00) == 0x927cec00) {  // and #-16
    return set_path_register(w, to, value & ~15ULL, path_knows(w, from));
  }
  if ((instruction & 0xffe0ffe0) == 0xaa0003e0) {  // mov
    return set_path_result(w, to, path_register(w, other), other != 31 && path_knows(w, other));
  }
  if ((instruction & 0x1f000000) == 0x10000000) {
    return set_path_result(w, to, relative_address(instruction, w->path.pc - 4), 1);
  }
  const __u32 shift = 16 * bits_at(instruction, 21, 2);
  const __u64 part = (__u64)bits_at(instruction, 5, 16) << shift;
  if ((instruction & 0x7f800000) == 0x52800000) return set_path_result(w, to, part, 1);  // movz
  if ((instruction & 0xff800000) == 0xf2800000) {                                        // movk
    const __u64 rest = path_register(w, to) & ~(0xffffULL << shift);
    return set_path_result(w, to, rest | part, path_knows(w, to));
  }
  if ((instruction & 0xffff8000) == 0xdac10000) return PATH_GOES_ON;  // Signs or checks a pointer.
  if ((instruction & 0x1fe00000) == 0x1a400000) return PATH_GOES_ON;  // ccmp has no result.
  const int may_set_sp =
      (instruction & 0x3fe00000) == 0x0b200000 ||
      ((instruction & 0x1f800000) == 0x12000000 && bits_at(instruction, 29, 2) != 3);
  return may_set_sp ? set_path_register(w, to, 0, 0) : set_path_result(w, to, 0, 0);
}

// `address` is 0 for all but whole words of the stack.
WALK_INLINE int follow_transfer(struct walk* w, __u32 number, __u64 address, int loads) {
  struct arm64_path* path = &w->path;
  __u64 which = number - REG_FP;
  const int is_of_link = which < 2 && address;
  KEEP_BOUND(which);
  which &= 1;
  if (!loads) {
    if (!is_of_link) return 0;
    path->spilled_at[which] = address;
    path->spilled[which] = path_register(w, number);
    return 0;
  }
  if (is_of_link && address == path->spilled_at[which]) {
    return set_path_result(w, number, path->spilled[which], path->spilled[which] != 0);
  }
  __u64 value = 0;
  const int is_known = address - w->at.regs.sp < MAX_PATH_FRAME && !read_stack(w, address, &value);
  return set_path_result(w, number, value, is_known);
}

// The bytes by which a load or store of vectors moves its base.
WALK_INLINE __s64 vector_list_bytes(__u32 instruction) {
  const __u32 vectors = 0x20213030404ULL >> 4 * bits_at(instruction, 12, 4) & 7;
  return (__s64)vectors << (3 + bits_at(instruction, 30, 1));
}

// Inlined, since the chain of calls to fill_window() is as long as BPF allows.
WALK_INLINE int follow_memory_access(struct walk* w, __u32 instruction) {
  const __u32 first = bits_at(instruction, 0, 5);
  const __u32 base = bits_at(instruction, 5, 5);
  const __u32 size = instruction >> 30;
  const __u32 is_vector = bits_at(instruction, 26, 1);
  const int is_pair = bits_at(instruction, 27, 3) == 5;
  __u32 mode = 0;  // Odd if the base moves: 1 after the access, 3 before it.
  __s64 offset = 0;
  if (is_pair) {
    mode = bits_at(instruction, 23, 2);
    offset = signed_bits_at(instruction, 15, 7) * (4 << (is_vector ? size : size >> 1));
  } else if ((instruction & 0x3b200000) == 0x38000000) {
    mode = bits_at(instruction, 10, 2);
    offset = signed_bits_at(instruction, 12, 9);
  } else if ((instruction & 0x3b000000) == 0x39000000) {
    offset = (__s64)bits_at(instruction, 10, 12) << size;
  } else if ((instruction & 0xbfa00000) == 0x0c800000) {
    const __u32 step = bits_at(instruction, 16, 5);
    const __u64 bytes = step == 31 ? vector_list_bytes(instruction) : path_register(w, step);
    return set_path_register(w, base, path_register(w, base) + bytes,
                             path_knows(w, base) & path_knows(w, step));
  } else {
    return is_vector ? (int)PATH_GOES_ON : set_path_result(w, first, 0, 0);
  }
  const __u64 start = path_register(w, base);
  if (mode & 1) set_path_register(w, base, start + offset, path_knows(w, base));
  if (is_vector) return PATH_GOES_ON;

  const int is_stack_word = start && (base == REG_SP || base == REG_FP) && size == 3U - is_pair;
  const __u64 address = is_stack_word ? start + (mode == 1 ? 0 : offset) : 0;
  const int loads = is_pair ? bits_at(instruction, 22, 1) : bits_at(instruction, 22, 2) != 0;
  follow_transfer(w, first, address, loads);
  if (!is_pair) return PATH_GOES_ON;
  const __u32 second = bits_at(instruction, 10, 5);
  follow_transfer(w, second, address ? address + 8 : 0, loads);
  if (first != REG_FP || second != REG_LR) return PATH_GOES_ON;
  w->path.link = address;
  if (!address) return PATH_LOST;
  return loads ? PATH_LOADS_LINK : PATH_SAVES_LINK;
}

WALK_INLINE int follow_call(struct walk* w) {
  w->path.known &= ~(0x7ffffULL | 1ULL << REG_LR);  // x0 to x18 are the callee's to use.
  return PATH_GOES_ON;
}

// C1 calls one stub with adr x30 and a near or far jump, to have it return to another place.
WALK_INLINE int jump_is_call(struct walk* w) {
  __u32 code[4];
  if (read_user(w, code, sizeof(code), w->path.pc - sizeof(code))) return 0;
  __u32 near = code[2];
  KEEP_BOUND(near);  // Or clang indexes the BPF stack with a variable.
  return ((code[3] >> 26 == 5 ? near : code[0]) & 0x9f00001f) == 0x1000001e;
}

WALK_INLINE int follow_jump(struct walk* w, __u64 target) {
  struct arm64_path* path = &w->path;
  path->target = target;
  if (target - path->begin >= path->size) {
    if (!jump_is_call(w)) return PATH_JUMPS;
    target = path_register(w, REG_LR);
    follow_call(w);
  }
  path->loops += target < path->pc;
  path->pc = target;
  return PATH_GOES_ON;
}

WALK_FUNCTION(follow_branch, struct walk* w, __u32 instruction) {
  struct arm64_path* path = &w->path;
  const __u64 pc = path->pc - 4;
  const __u64 in_register = CODE_ADDRESS(path_register(w, bits_at(instruction, 5, 5)));
  if (is_direct_call(instruction) || is_register_call(instruction)) return follow_call(w);
  if (instruction >> 26 == 5) return follow_jump(w, pc + signed_bits_at(instruction, 0, 26) * 4);
  if ((instruction & ~0x20U) == JUMP_THROUGH_X16) {  // Or x17. Only linkers use these.
    path->target = 0;
    return PATH_JUMPS;
  }
  if ((instruction & 0xfffffc1f) == 0xd61f0000) return follow_jump(w, in_register);
  if ((instruction & 0xfffff000) == 0xd65f0000) {  // ret, or retaa and retab, which use x30.
    path->target = instruction & 0x800 ? CODE_ADDRESS(path_register(w, REG_LR)) : in_register;
    return PATH_RETURNS;
  }
  if (instruction >> 24 == 0xd5) {  // Hints, barriers and system registers.
    return bits_at(instruction, 21, 1) ? set_path_result(w, instruction & 31, 0, 0) : 0;
  }
  if (instruction == 0xd4000001) return set_path_result(w, 0, 0, 0);  // svc
  const int on_flags = instruction >> 24 == 0x54;
  if (!on_flags && bits_at(instruction, 26, 5) != 0xd) return PATH_LOST;  // A trap.
  const __s64 words = !on_flags && bits_at(instruction, 25, 1) ? signed_bits_at(instruction, 5, 14)
                                                               : signed_bits_at(instruction, 5, 19);
  // Straight on, until that has led round a loop. Then some of the ways forward are tried.
  const int always = on_flags && bits_at(instruction, 1, 3) == 7;
  const int tried = path->loops && words > 0 && (path->steps * 0x9e3779b97f4a7c15ULL) >> 63;
  return always || tried ? follow_jump(w, pc + words * 4) : (int)PATH_GOES_ON;
}

WALK_FUNCTION(follow_instruction, struct walk* w) {
  struct arm64_path* path = &w->path;
  if (path->pc - path->code_start >= path->code_size) {
    __u64 size = PAGE_BYTES - (path->pc & (PAGE_BYTES - 1));
    KEEP_BOUND(size);
    if (size > sizeof(path->code)) size = sizeof(path->code);
    if (read_user(w, path->code, size, path->pc)) return PATH_LOST;
    path->code_start = path->pc;
    path->code_size = size;
  }
  __u64 index = (path->pc - path->code_start) / 4;
  KEEP_BOUND(index);
  const __u32 instruction = path->code[index & (PATH_CODE_WORDS - 1)];
  if (!path_knows(w, REG_SP) && !path_knows(w, REG_FP)) return PATH_LOST;
  if (path_register(w, REG_SP) > path->highest_sp) path->highest_sp = path->x[REG_SP];
  path->pc += 4;
  if (++path->steps > MAX_STEPS_AHEAD) return PATH_LOST;

  const __u32 group = bits_at(instruction, 25, 4);
  if (group >> 1 == 5) return follow_branch(w, instruction);
  if ((group & 5) == 4) return follow_memory_access(w, instruction);
  if (group >> 1 == 4 || (group & 7) == 5) return follow_arithmetic(w, instruction);
  if ((instruction & 0xffa0f81f) == 0x0420501f) return set_path_register(w, REG_SP, 0, 0);  // addvl
  return group == 2 || (group & 7) == 7 ? PATH_GOES_ON : PATH_LOST;  // Vectors, or no instruction.
}

WALK_FUNCTION(begin_path, struct walk* w, __u64 begin, __u64 size) {
  struct arm64_path* path = &w->path;
  __builtin_memcpy(path->x, w->at.gpr, sizeof(path->x));
  path->known = w->at.interrupted ? 0xffffffff : 1ULL << REG_FP | 1ULL << REG_SP;
  path->pc = w->at.regs.pc;
  path->x[REG_FP] = w->at.regs.fp;
  path->x[REG_SP] = path->highest_sp = w->at.regs.sp;
  path->begin = begin;
  path->size = size;
  path->link = path->target = path->steps = path->loops = path->code_size = 0;
  path->spilled_at[0] = path->spilled_at[1] = 0;
  return 0;
}

// Up to the next event. It can be called again to go on from there.
WALK_FUNCTION(follow_path, struct walk* w) {
  for (__u64 i = 0; i < MAX_STEPS_AHEAD; i++) {
    const int event = follow_instruction(w);
    if (event != PATH_GOES_ON) return event;
  }
  return PATH_LOST;
}
