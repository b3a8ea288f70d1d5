// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: from a native frame to its caller. A call leaves its return address in x30 and moves no
// sp. A frame record may lie anywhere in its frame, so a step by frame pointer gives only a bound
// on sp.
#pragma once

#include "bpf/unwind/arm64_ahead.h"
#include "bpf/unwind/native_caller.h"

#define SIGNAL_REGISTERS 312  // From the start of the kernel's rt_sigframe. The pc follows them.
#define SVC_INSTRUCTION 0xd4000001
#define MOV_X8_SIGRETURN 0xd2801168
#define PLT_PUSH 0xa9bf7bf0  // stp x16, x30, [sp, #-16]!
#define UPROBE_TRAP 0xd42000a0
#define CLONE_CALL 220
#define CLONE3_CALL 435

WALK_INLINE void keep_registers(struct walk_position* at) { at->bx = 0; }

// Below the top frame, only the registers that the walk restores are known. Non-zero on failure.
WALK_INLINE int register_value(const struct walk* w, __u64 number, __u64* out) {
  if (number == REG_SP) {
    *out = w->at.regs.sp;
  } else if (number == REG_FP) {
    *out = w->at.regs.fp;
  } else if (w->at.interrupted) {
    KEEP_BOUND(number);
    *out = w->at.gpr[number & (USER_REGISTERS - 1)];
  } else {
    return 1;
  }
  return 0;
}

WALK_FUNCTION(step_by_rule, struct walk* w) {
  const struct unwind_rule* rule = &w->rule;
  const __u64 lower = (__u64)rule->cfa_addend * PAGE_BYTES;
  __u64 fp = w->at.regs.fp;
  __u64 cfa = 0;
  if (register_value(w, rule->cfa_register, &cfa)) return STOP_UNSUPPORTED_RULE;
  cfa += rule->cfa_offset;
  if (w->at.by_frame_pointer && rule->cfa_register == REG_SP) {
    if (!rule->fp_offset || rule->return_offset != rule->fp_offset + 8) return STOP_NO_TABLE;
    const __u64 by_record = fp + lower - rule->fp_offset;
    if (by_record < cfa) return STOP_NO_TABLE;
    cfa = by_record;
  }
  __u64 pc = 0;
  if (rule->return_register != NO_REGISTER) {
    if (register_value(w, rule->return_register, &pc)) return STOP_UNSUPPORTED_RULE;
  } else if (cfa <= w->at.regs.sp) {
    return STOP_BAD_FRAME;
  } else if (read_stack(w, cfa - lower + rule->return_offset, &pc)) {
    return STOP_UNREADABLE_STACK;
  }
  if (rule->fp_offset && read_stack(w, cfa - lower + rule->fp_offset, &fp)) {
    return STOP_UNREADABLE_STACK;
  }
  return move_to_caller(w, pc, cfa, fp);
}

WALK_FUNCTION(step_signal_frame, struct walk* w) {
  if (w->at.by_frame_pointer) return STOP_NO_TABLE;
  const __u64 saved = w->at.regs.sp + SIGNAL_REGISTERS;
  __u64 pc = 0;
  if (read_stack_piece(w, w->at.gpr, sizeof(w->at.gpr), saved) ||
      read_stack(w, saved + sizeof(w->at.gpr), &pc)) {
    return STOP_UNREADABLE_STACK;
  }
  const int stop = move_to_caller(w, pc, w->at.gpr[REG_SP], w->at.gpr[REG_FP]);
  w->at.interrupted = 1;
  return stop;
}

// Finds the two places that tables don't describe: the signal trampoline, and the first
// instructions of a new thread, which still has its parent's x30 but no caller.
WALK_FUNCTION(amend_rule, struct walk* w) {
  const __u64* x = w->at.gpr;
  const int is_new_thread = w->at.interrupted && x[0] == 0 &&
                            (x[8] == CLONE3_CALL || (x[8] == CLONE_CALL && x[1] == x[REG_SP]));
  if (!is_new_thread && w->rule.cfa != CFA_NO_TABLE) return 0;
  __u32 code[4];
  if (read_user(w, code, sizeof(code), w->at.regs.pc - 8)) return 0;
  if (is_new_thread && (code[0] == SVC_INSTRUCTION || code[1] == SVC_INSTRUCTION))
    w->rule.cfa = CFA_ROOT;
  if ((code[2] == MOV_X8_SIGRETURN && code[3] == SVC_INSTRUCTION) ||
      (code[1] == MOV_X8_SIGRETURN && code[2] == SVC_INSTRUCTION) ||
      (code[0] == MOV_X8_SIGRETURN && code[1] == SVC_INSTRUCTION)) {
    w->rule.cfa = CFA_SIGNAL;
  }
  return 0;
}

// A PLT's entries, a linker's veneers and its first entry end with a jump through x16 or x17, and
// only the first has pushed anything. Returns those bytes, or -1 in other code.
WALK_FUNCTION(linker_stub_pushes, struct walk* w) {
  __u32 code[6];
  if (read_user(w, code, sizeof(code), w->path.pc - sizeof(code))) return -1;
  if ((code[5] & ~0x20U) != JUMP_THROUGH_X16) return -1;
  return code[1] == PLT_PUSH ? 16 : 0;
}

// The vDSO and PLTs have no tables, and like other leaves they have no frame record to follow.
WALK_FUNCTION(step_along_path, struct walk* w) {
  // Only its own text is known of a function, so a direct jump is followed wherever it leads.
  begin_path(w, PAGE_BYTES, CODE_ADDRESS(~0ULL));
  int event = follow_path(w);
  if (event == PATH_LOST && w->path.steps == 1 && w->path.code[0] == UPROBE_TRAP) {
    return move_to_caller(w, w->at.gpr[REG_LR], w->at.regs.sp, w->at.regs.fp);
  }
  if (event == PATH_LOADS_LINK) event = follow_path(w);
  __u64 sp = path_register(w, REG_SP);
  __u64 pc = event == PATH_RETURNS ? w->path.target : path_register(w, REG_LR);
  if (event == PATH_JUMPS) {
    const int pushed = linker_stub_pushes(w);
    if (pushed < 0) pc = 0;
    sp += pushed;
  } else if (event != PATH_RETURNS) {
    if (!w->path.link) pc = 0;
    sp = w->path.link + 16;
    w->at.by_frame_pointer = pc != 0;
  }
  if (!pc || sp < w->at.regs.sp || !path_knows(w, REG_FP)) return STOP_NO_TABLE;
  return move_to_caller(w, pc, sp, w->path.x[REG_FP]) ? STOP_NO_TABLE : STOP_NONE;
}

WALK_INLINE int step_with_table(struct walk* w) {
  if (w->rule.cfa >= CFA_GO_CALL) return STOP_GOROUTINE;
  return w->rule.cfa == CFA_SIGNAL ? step_signal_frame(w) : step_by_rule(w);
}

WALK_INLINE int step_without_table(struct walk* w) {
  if (w->at.interrupted && step_along_path(w) == STOP_NONE) return STOP_NONE;
  const int stop = step_frame_pointer(w);
  w->at.by_frame_pointer = 1;
  return stop;
}
