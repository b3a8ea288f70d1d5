// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: where the kernel keeps a task's registers. Part of kernel_types.h.
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
  unsigned long fsbase;
};
struct pt_regs___call {
  unsigned long r10, dx, si, di, orig_ax;
};
#pragma clang attribute pop

#define THREAD_POINTER(task) READ(task, thread.fsbase)
#define SYSTEM_CALL_NUMBER(regs) READ(regs, orig_ax)
#define SYSTEM_CALL_ARGUMENT_1(regs) READ(regs, di)
#define SYSTEM_CALL_ARGUMENT_2(regs) READ(regs, si)
#define SYSTEM_CALL_ARGUMENT_3(regs) READ(regs, dx)
#define SYSTEM_CALL_ARGUMENT_4(regs) READ(regs, r10)

// pt_regs, which is ABI. A perf_event or kprobe program's context starts with one.
struct saved_registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
  __u64 orig_ax, ip, mode, flags, sp, ss;  // `mode` is cs.
};

#define ARGUMENT_1(regs) ((regs)->di)
#define ARGUMENT_2(regs) ((regs)->si)
#define ARGUMENT_3(regs) ((regs)->dx)
#define ARGUMENT_4(regs) ((regs)->cx)
#define ARGUMENT_5(regs) ((regs)->r8)
#define IS_KERNEL_MODE(mode) (((mode)&3) == 0)
#define IS_64_BIT_MODE(mode) (((mode)&0xffff) == 0x33)
#define CAN_WALK_MODE(mode) (IS_64_BIT_MODE(mode) || ((mode)&0xffff) == 0x23)
#define IS_IN_SYSTEM_CALL(task, regs) ((__s64)(regs)->orig_ax >= 0)

static __always_inline void number_registers(__u64* gpr, const struct saved_registers* regs) {
  gpr[REG_AX] = regs->ax, gpr[REG_DX] = regs->dx, gpr[REG_CX] = regs->cx, gpr[REG_BX] = regs->bx;
  gpr[REG_SI] = regs->si, gpr[REG_DI] = regs->di, gpr[REG_BP] = regs->bp, gpr[REG_SP] = regs->sp;
  gpr[REG_8] = regs->r8, gpr[REG_9] = regs->r9, gpr[REG_10] = regs->r10, gpr[REG_11] = regs->r11;
  gpr[REG_12] = regs->r12, gpr[REG_13] = regs->r13, gpr[REG_14] = regs->r14;
  gpr[REG_15] = regs->r15;
}

// Both for a probe at a function's first instruction.
static __always_inline __u64 return_address_of(const struct saved_registers* call) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (void*)call->sp);
  return word;
}

static __always_inline int is_made_by(const struct saved_registers* call, __u64 outer_sp,
                                      __u64 outer_return_address) {
  (void)call;
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (void*)outer_sp);
  return word == outer_return_address;
}
