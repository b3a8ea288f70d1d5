// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: from a native frame to its caller.
#pragma once

#include "bpf/unwind/native_caller.h"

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

WALK_FUNCTION step_by_rule(struct walk* w) {
  if (!w) return STOP_BAD_FRAME;
  const struct unwind_rule* rule = &w->rule;
  __u64 cfa = 0;
  if (register_value(w, rule->cfa_register, &cfa)) return STOP_UNSUPPORTED_RULE;
  cfa += rule->cfa_offset;
  if (rule->cfa == CFA_INDIRECT) {
    if (read_stack(w, cfa, &cfa)) return STOP_UNREADABLE_STACK;
    cfa += rule->cfa_addend;
  } else if (rule->cfa == CFA_PLT && (__s64)(w->at.regs.pc & 15) >= rule->cfa_addend) {
    cfa += 8;
  }

  __u64 pc = 0;
  if (rule->return_register != NO_REGISTER) {
    if (register_value(w, rule->return_register, &pc)) return STOP_UNSUPPORTED_RULE;
  } else if (cfa <= w->at.regs.sp && rule->cfa != CFA_OTHER_STACK) {
    return STOP_BAD_FRAME;
  } else if (read_stack(w, cfa - 8, &pc)) {
    return STOP_UNREADABLE_STACK;
  }
  __u64 fp = w->at.regs.fp;
  const __u64 fp_base = rule->fp_from_fp ? fp : cfa;
  // The rule outlives the `pop` that ends such a frame; fp then lies above the CFA, restored.
  const int fp_saved = rule->fp_from_fp ? fp < cfa && fp >= w->at.regs.sp : rule->fp_offset != 0;
  if (fp_saved && read_stack(w, fp_base + rule->fp_offset, &fp)) return STOP_UNREADABLE_STACK;
  if (rule->bx_offset && read_stack(w, cfa + rule->bx_offset, &w->at.bx)) {
    return STOP_UNREADABLE_STACK;
  }
  return move_to_caller(w, pc, cfa, fp);
}

// The start of the kernel's `struct sigcontext`, which lies 40 bytes into a ucontext.
struct signal_registers {
  __u64 r8_to_r15[8];
  __u64 di, si, bp, bx, dx, ax, cx, sp, ip;
};

WALK_FUNCTION step_signal_frame(struct walk* w) {
  if (!w) return STOP_BAD_FRAME;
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

WALK_INLINE void set_stack_rule(struct walk* w, __s32 cfa_offset, __s16 fp_offset) {
  __builtin_memset(&w->rule, 0, sizeof(w->rule));
  w->rule.cfa = CFA_REGISTER;
  w->rule.cfa_register = REG_SP;
  w->rule.cfa_offset = cfa_offset;
  w->rule.fp_offset = fp_offset;
  w->rule.return_register = NO_REGISTER;
}

// In code with no table, finds the places where the frame pointer would skip a caller, and gives
// them a rule. The patterns are instruction bytes, read as little-endian numbers.
WALK_FUNCTION recognise_untabled_code(struct walk* w) {
  if (!w) return 0;
  __u64 code[2];
  if (read_user(w, code, sizeof(code), w->at.regs.pc - 8)) return 0;
  const __u64 before = code[0];
  const __u64 here = code[1];
  // At, or in, mov $SYS_rt_sigreturn, %rax; syscall
  if (here == 0x0f0000000fc0c748 || (w->at.interrupted && before == 0x050f0000000fc0c7)) {
    w->rule.cfa = CFA_SIGNAL;
  } else if (!w->at.interrupted) {
    return 0;
  } else if (before >> 48 == 0x050f && (here & 0xffffff) == 0xc08548) {
    // syscall; test %rax, %rax: glibc's clone ends its table here, as the child has no caller.
    set_stack_rule(w, 8, 0);
    if (w->at.gpr[REG_AX] == 0) w->rule.cfa = CFA_ROOT;
  } else if ((here & 0xff) == 0xc3 || (here & 0xffffffff) == 0xe5894855 ||
             (here & 0xffffffff) == 0xfa1e0ff3) {  // ret, or push %rbp; mov %rsp, %rbp, or endbr64
    set_stack_rule(w, 8, 0);
  } else if (before >> 56 == 0x55 && (here & 0xffffff) == 0xe58948) {  // Between those two.
    set_stack_rule(w, 16, -16);
  } else if ((here & 0xff) == 0xcc &&
             (w->at.regs.sp & 15) == 8) {  // A uprobe at a function's start.
    set_stack_rule(w, 8, 0);
  }
  return 0;
}

WALK_INLINE void amend_rule(struct walk* w) {
  if (w->rule.cfa == CFA_NO_TABLE) recognise_untabled_code(w);
}

WALK_INLINE int step_without_table(struct walk* w) {
  const int stop = step_frame_pointer(w);
  w->at.by_frame_pointer = 1;
  return stop;
}
