// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64 and i386: from a native frame to its caller.
#pragma once

#include "bpf/unwind/go_x86.h"
#include "bpf/unwind/native_caller.h"
#include "bpf/unwind/python_trampoline_x86.h"

WALK_INLINE void keep_registers(struct walk_position* at) { at->bx = at->gpr[REG_BX]; }

// Below the top frame, only the registers that the walk restores are known. Non-zero on failure.
WALK_INLINE int register_value(const struct walk* w, __u64 number, __u64* out) {
  if (number == REG_SP) {
    *out = w->at.regs.sp;
  } else if (number == REG_BP) {
    *out = w->at.regs.fp;
  } else if (w->at.interrupted) {
    KEEP_BOUND(number);
    *out = w->at.gpr[number & (USER_REGISTERS - 1)];
  } else if (number == REG_BX) {
    *out = w->at.bx;
  } else {
    return 1;
  }
  return 0;
}

WALK_FUNCTION(step_by_rule, struct walk* w) {
  const struct unwind_rule* rule = &w->rule;
  const __u64 word = word_bytes(w);
  __u64 cfa = 0;
  if (register_value(w, rule->cfa_register, &cfa)) return STOP_UNSUPPORTED_RULE;
  cfa += rule->cfa_offset;
  if (rule->cfa == CFA_INDIRECT) {
    if (read_word(w, cfa, &cfa)) return STOP_UNREADABLE_STACK;
    cfa += rule->cfa_addend;
  } else if (rule->cfa == CFA_PLT && (__s64)(w->at.regs.pc & 15) >= rule->cfa_addend) {
    cfa += word;
  }

  __u64 pc = 0;
  if (rule->return_register != NO_REGISTER) {
    if (register_value(w, rule->return_register, &pc)) return STOP_UNSUPPORTED_RULE;
  } else if (cfa <= w->at.regs.sp && !(rule->flags & RULE_OTHER_STACK)) {
    return STOP_BAD_FRAME;
  } else if (read_word(w, cfa - word, &pc)) {
    return STOP_UNREADABLE_STACK;
  }
  __u64 fp = w->at.regs.fp;
  const int from_fp = rule->flags & RULE_FP_FROM_FP;
  const __u64 fp_base = from_fp ? fp : cfa;
  // The rule outlives the `pop` that ends such a frame; fp then lies above the CFA, restored.
  const int fp_saved = from_fp ? fp < cfa && fp >= w->at.regs.sp : rule->fp_offset != 0;
  if (fp_saved && read_word(w, fp_base + rule->fp_offset, &fp)) return STOP_UNREADABLE_STACK;
  if (rule->flags & RULE_FP_LOST) fp = 1;  // No frame lies there, and it is not the root's mark.
  if (rule->bx_offset && read_word(w, cfa + rule->bx_offset, &w->at.bx)) {
    return STOP_UNREADABLE_STACK;
  }
  return move_to_caller(w, pc, cfa, fp);
}

// The start of the kernel's `struct sigcontext`, which lies 40 bytes into a ucontext.
struct signal_registers {
  __u64 r8_to_r15[8];
  __u64 di, si, bp, bx, dx, ax, cx, sp, ip;
};

WALK_FUNCTION(step_signal_frame, struct walk* w) {
  struct signal_registers saved;
  if (read_stack_piece(w, &saved, sizeof(saved), w->at.regs.sp + 40)) return STOP_UNREADABLE_STACK;
  const int stop = move_to_caller(w, saved.ip, saved.sp, saved.bp);
  __u64* gpr = w->at.gpr;
  __builtin_memcpy(&gpr[REG_8], saved.r8_to_r15, sizeof(saved.r8_to_r15));
  gpr[REG_AX] = saved.ax;
  gpr[REG_DX] = saved.dx;
  gpr[REG_CX] = saved.cx;
  gpr[REG_BX] = saved.bx;
  gpr[REG_SI] = saved.si;
  gpr[REG_DI] = saved.di;
  gpr[REG_BP] = saved.bp;
  gpr[REG_SP] = saved.sp;
  w->at.bx = saved.bx;
  w->at.interrupted = 1;
  return stop;
}

// The middle of i386's `struct sigcontext`.
struct signal_registers_32 {
  __u32 di, si, bp, sp, bx, dx, cx, ax, trap, error, ip;
};

WALK_FUNCTION(step_signal_frame_32, struct walk* w) {
  struct signal_registers_32 saved;
  const __u64 saved_sp = w->at.regs.sp + w->rule.cfa_offset;
  if (read_stack_piece(w, &saved, sizeof(saved),
                       saved_sp - __builtin_offsetof(struct signal_registers_32, sp))) {
    return STOP_UNREADABLE_STACK;
  }
  const int stop = move_to_caller(w, saved.ip, saved.sp, saved.bp);
  __u64* gpr = w->at.gpr;
  gpr[REG_AX] = saved.ax;
  gpr[REG_DX] = saved.dx;
  gpr[REG_CX] = saved.cx;
  gpr[REG_BX] = saved.bx;
  gpr[REG_SI] = saved.si;
  gpr[REG_DI] = saved.di;
  w->at.bx = saved.bx;
  w->at.interrupted = 1;
  return stop;
}

WALK_INLINE int step_with_table(struct walk* w) {
  const __u32 flags = w->rule.flags;
  w->at.is_32_bit = flags & RULE_32_BIT;
  if (w->rule.cfa == CFA_SIGNAL) {
    return w->at.is_32_bit ? step_signal_frame_32(w) : step_signal_frame(w);
  }
  if (w->rule.cfa >= CFA_GO_CALL) return step_go_switch(w);
  if ((flags & RULE_AFTER_CLONE) && w->at.interrupted && w->at.gpr[REG_AX] == 0) return STOP_ROOT;
  w->at.go.passed_scheduler |= flags & RULE_GO_SCHEDULER;
  const int stop = step_by_rule(w);
  if (!stop) w->at.interrupted = (flags & RULE_GO_PREEMPTION) != 0;
  return stop;
}

// The second word, if there is one, is the caller's fp.
WALK_INLINE void set_stack_rule(struct walk* w, __s32 words) {
  __builtin_memset(&w->rule, 0, sizeof(w->rule));
  w->rule.cfa = CFA_REGISTER;
  w->rule.cfa_register = REG_SP;
  w->rule.cfa_offset = words * (__s32)word_bytes(w);
  if (words == 2) w->rule.fp_offset = (__s16)-w->rule.cfa_offset;
  if (w->at.is_32_bit) w->rule.flags = RULE_32_BIT;
  w->rule.return_register = NO_REGISTER;
}

// In generated code, finds the places where the frame pointer would skip a caller, and gives them a
// rule. The patterns are instruction bytes, read as little-endian numbers.
WALK_FUNCTION(recognise_untabled_code, struct walk* w) {
  if (!w->at.interrupted) return 0;
  __u64 code[2];
  if (read_user(w, code, sizeof(code), w->at.regs.pc - 8)) return 0;
  const __u64 before = code[0];
  // i386 has the same instructions, but for a prefix.
  const __u64 enter = w->at.is_32_bit ? 0xe589 : 0xe58948;  // mov %rsp, %rbp
  const __u64 enter_mask = w->at.is_32_bit ? 0xffff : 0xffffff;
  const __u64 here = code[1];
  if ((here & 0xff) == 0xc3 || ((here & 0xff) == 0x55 && (here >> 8 & enter_mask) == enter) ||
      (here & 0xffffffff) == 0xfa1e0ff3) {  // ret, or push %rbp before the mov, or endbr64
    set_stack_rule(w, 1);
  } else if (before >> 56 == 0x55 && (here & enter_mask) == enter) {  // Between those two.
    set_stack_rule(w, 2);
  }
  return 0;
}

WALK_FUNCTION(recognise_trampoline, struct walk* w) {
  const int words = find_trampoline(w);
#ifdef __bpf__
  if (words < 0) return 1;  // The host can wait for a page that is being moved.
#endif
  w->rule.flags = 0;
  if (words < 0) w->rule.cfa = CFA_UNKNOWN;
  if (words <= 0) return 0;
  set_stack_rule(w, words);
  if (!w->python.trampoline_has_fp) w->rule.fp_offset = 0;
  w->rule.flags = RULE_TRAMPOLINE;
  return 0;
}

// Non-zero if only the host can.
WALK_INLINE int amend_rule(struct walk* w) {
  if ((w->rule.flags & RULE_TRAMPOLINE) && recognise_trampoline(w)) return 1;
  if (w->rule.cfa == CFA_NO_TABLE) recognise_untabled_code(w);
  return 0;
}

WALK_INLINE int step_without_table(struct walk* w) {
  const int stop = step_frame_pointer(w);
  w->at.by_frame_pointer = 1;
  return stop;
}
