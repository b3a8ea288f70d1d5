// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: follows an adapter's code ahead, to learn how much it has pushed.
//
// An adapter to the interpreter first asks the collector whether the method's class is alive. That
// barrier saves registers, in a way that differs by collector and JDK, and keeps no frame pointer.
// It ends in a jump out of the adapter for a dead class, by when it has released all that it
// pushed.
#pragma once

#include "bpf/unwind/hotspot_x86_caller.h"

#define MAX_INSTRUCTIONS_AHEAD 256  // Shenandoah's barrier, the longest, has about 135.

#define REX_W 8
#define REX_R 4
#define REX_B 1
#define RSP_OPERAND 0xc4  // A ModRM byte, without its middle field.

// One instruction's effect, packed because a BPF function returns one number: how far pc moves, and
// how many bytes leave the stack.
#define MOVES(pc_by, sp_by) ((int)((__u32)(sp_by) << 16 | (__u16)(pc_by)))
#define UNKNOWN_INSTRUCTION 0
#define LEAVES_BLOB MOVES(0, 1)

// The instruction is in w->java.call.
WALK_INLINE __u64 instruction_word(const struct walk* w, __u64 offset) {
  KEEP_BOUND(offset);
  return load_unaligned(&w->java.call[offset & 15]);
}

// The size of a ModRM byte with its index and displacement.
WALK_INLINE __u64 operand_bytes(__u64 word) {
  const __u64 mode = word >> 6 & 3;
  if (mode == 3) return 1;
  const __u64 has_index = (word & 7) == 4;
  const __u64 base = (has_index ? word >> 8 : word) & 7;
  return 1 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

// Moves of vector registers, which have no immediate. `at` is the opcode's offset.
WALK_INLINE int follow_vector_instruction(const struct walk* w, __u64 at) {
  const __u64 word = instruction_word(w, at);
  const __u8 opcode = word;
  if (opcode == 0x77) return MOVES(at + 1, 0);  // vzeroupper
  if ((opcode & 0xfe) != 0x10 && (opcode & 0xef) != 0x6f) return UNKNOWN_INSTRUCTION;
  return MOVES(at + 1 + operand_bytes(word >> 8), 0);
}

// An opcode at `at` that takes a ModRM byte.
WALK_FUNCTION(follow_operand_instruction, struct walk* w, __u64 at, __u64 rex) {
  const __u64 word = instruction_word(w, at);
  const __u8 opcode = word;
  const __u64 field = word >> 11 & 7;  // A register, or more of the opcode.
  const int names_rsp = (word >> 8 & 0xc7) == RSP_OPERAND && !(rex & REX_B);
  const __u64 end = at + 1 + operand_bytes(word >> 8);
  if (opcode == 0x81 || opcode == 0x83) {
    const __s32 value = opcode == 0x81 ? (__s32)(word >> 16) : (__s8)(word >> 16);
    const __u64 size = end + (opcode == 0x81 ? 4 : 1);
    if (!names_rsp) return MOVES(size, 0);
    if (field != 0 && field != 5) return UNKNOWN_INSTRUCTION;  // Neither add nor sub.
    return MOVES(size, field == 0 ? value : -value);
  }
  if (opcode == 0x80 || opcode == 0xc1 || (opcode == 0xf6 && field == 0)) return MOVES(end + 1, 0);
  if (opcode == 0xf7 && field == 0) return MOVES(end + 4, 0);  // test
  if (opcode == 0xff && field == 2) return MOVES(end, 0);      // call
  // A far jump goes through r10. Those through other registers end the adapter's own work.
  if (opcode == 0xff) return (word >> 8 & 0xff) == 0xe2 && (rex & REX_B) ? LEAVES_BLOB : 0;
  const int is_plain = (opcode & 0xc4) == 0 || (opcode >= 0x84 && opcode <= 0x8d);
  if (!is_plain || names_rsp || (field == 4 && !(rex & REX_R))) return UNKNOWN_INSTRUCTION;
  return MOVES(end, 0);
}

// Knows the instructions of barriers. It takes no conditional branch, and passes over calls.
WALK_FUNCTION(follow_instruction, struct walk* w, __u64 pc) {
  if (read_user(w, w->java.call, 16, pc)) return UNKNOWN_INSTRUCTION;
  const __u8 first = w->java.call[0];
  if (first == 0xc5) return follow_vector_instruction(w, 2);
  if (first == 0xc4) return follow_vector_instruction(w, 3);
  if (first == 0x62) return follow_vector_instruction(w, 4);
  __u64 at = first == 0xf2 || first == 0xf3;
  const __u64 rex = (instruction_word(w, at) & 0xf0) == 0x40 ? instruction_word(w, at++) & 0xf : 0;
  const __u64 word = instruction_word(w, at);
  const __u8 opcode = word;
  if ((opcode & 0xf8) == 0x50 || opcode == 0x9c) return MOVES(at + 1, -8);  // push
  if ((opcode & 0xf8) == 0x58 || opcode == 0x9d) return MOVES(at + 1, 8);   // pop
  if ((opcode & 0xf8) == 0xb8) return MOVES(at + (rex & REX_W ? 9 : 5), 0);
  if ((opcode & 0xf0) == 0x70) return MOVES(at + 2, 0);
  if ((word & 0xf0ff) == 0x800f) return MOVES(at + 6, 0);
  if (opcode == 0x0f) return follow_vector_instruction(w, at + 1);
  if (opcode == 0xe8) return MOVES(at + 5, 0);
  if (opcode != 0xe9 && opcode != 0xeb) return follow_operand_instruction(w, at, rex);
  const __s64 jump = opcode == 0xe9 ? 5 + (__s64)(__s32)(word >> 8) : 2 + (__s8)(word >> 8);
  if (pc + jump - w->java.top.code >= w->java.top.end - w->java.top.code) return LEAVES_BLOB;
  return jump == (__s16)jump ? MOVES(jump, 0) : UNKNOWN_INSTRUCTION;
}

// The bytes on top of the return address, or -1 if pc is not in or before the barrier.
WALK_FUNCTION(bytes_pushed_by_barrier, struct walk* w) {
  __u64 pc = w->at.regs.pc;
  int pushed = 0;
  for (__u64 i = 0; i < MAX_INSTRUCTIONS_AHEAD; i++) {
    const int effect = follow_instruction(w, pc);
    if (effect == LEAVES_BLOB) return pushed;
    if (effect == UNKNOWN_INSTRUCTION) break;
    pc += (__s16)effect;
    pushed += effect >> 16;
  }
  return -1;
}
