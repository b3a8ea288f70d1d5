// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: the instructions that lead to the caller of a half-built frame.
#pragma once

#include "bpf/unwind/arm64_ahead.h"
#include "bpf/unwind/hotspot_caller.h"

#define CALL_INSTRUCTIONS 6  // The longest call, with the loading of its target.
#define EXCEPTION_PC_REGISTER 3

// Counted in instructions from the top frame's pc.
WALK_INLINE __u32 instruction_at(const struct walk* w, __s64 from_pc) {
  return code_word(w, 4 * from_pc);
}

WALK_INLINE __u32 call_instruction(const struct walk* w, int before_pc) {
  return load_unaligned(&w->java.call[4 * (CALL_INSTRUCTIONS - before_pc)]);
}

// Of the call in w->java.call, which returns to `pc`. 0 if the instructions don't tell.
WALK_INLINE __u64 call_target(const struct walk* w, __u64 pc) {
  const __u32 call = call_instruction(w, 1);
  if (is_direct_call(call)) return pc - 4 + signed_bits_at(call, 0, 26) * 4;
  __u64 target = 0;
  for (int back = CALL_INSTRUCTIONS; back > 1; back--) {
    const __u32 instruction = call_instruction(w, back);
    if (bits_at(instruction, 0, 5) != bits_at(call, 5, 5)) continue;
    const __u64 part = (__u64)bits_at(instruction, 5, 16) << 16 * bits_at(instruction, 21, 2);
    if ((instruction & 0x1f000000) == 0x10000000) {
      target = relative_address(instruction, pc - 4LL * back);
    } else if (instruction >> 22 == 0x244) {  // add
      target += bits_at(instruction, 10, 12);
    } else if (instruction >> 23 == 0x1a5) {  // movz
      target = part;
    } else if (instruction >> 23 == 0x1e5) {  // movk
      target |= part;
    } else if (instruction >> 25 != 0x54) {  // All but a pair that is pushed before the call.
      target = 0;
    }
  }
  return target;
}

WALK_FUNCTION(follows_call, struct walk* w, __u64 pc, __u64 check) {
  if (pc & 3) return 0;
  if (read_user(w, w->java.call, 4 * CALL_INSTRUCTIONS, pc - 4ULL * CALL_INSTRUCTIONS)) return 0;
  const __u32 call = call_instruction(w, 1);
  if (!is_direct_call(call) && !is_register_call(call)) return 0;
  if (check != CALLS_TOP) return 1;
  __u64 target = call_target(w, pc);
  // A far target is reached through a trampoline: ldr x8, .+8; br x8; and the address.
  if (is_direct_call(call) && user_word(w, target) == 0xd61f010058000048) {
    target = user_word(w, target + 8);
  }
  return target >= w->java.top.code && target < w->java.top.end;
}

WALK_INLINE int follow_top_blob(struct walk* w) {
  begin_path(w, w->java.top.code, w->java.top.end - w->java.top.code);
  return follow_path(w);
}

// The caller as the end of the path has it.
WALK_INLINE int try_path(struct walk* w, int event, __u32 check) {
  if (event == PATH_LOST || !path_knows(w, REG_FP)) return 0;
  const int at_link = event == PATH_SAVES_LINK || event == PATH_LOADS_LINK;
  return try_caller(w, event == PATH_RETURNS ? w->path.target : path_register(w, REG_LR),
                    at_link ? w->path.link + 16 : path_register(w, REG_SP), w->path.x[REG_FP],
                    check);
}

// The return address is in x30, and the frame has gone or was never there.
WALK_INLINE int try_leaf(struct walk* w, __u32 check) {
  return try_caller(w, top_register(w, REG_LR), w->at.regs.sp, w->at.regs.fp, check);
}

WALK_INLINE int is_return_or_jump(__u32 instruction) {
  return instruction >> 26 == 5 || (instruction & 0xffbff000) == 0xd61f0000;
}

// Whether the link is on top of the stack, with the rest of the frame yet to come.
WALK_FUNCTION(has_just_pushed_link, struct walk* w) {
  if (!w->at.interrupted) return 0;
  for (int back = 1; back <= 4; back++) {
    const __u32 instruction = instruction_at(w, -back);
    if (instruction == PUSH_LINK) return 1;
    // Only mov x29, sp, or the size of a large frame on its way into x8.
    if (instruction != 0x910003fd && (instruction & 0x1c00001f) != 0x10000008) break;
  }
  return 0;
}
