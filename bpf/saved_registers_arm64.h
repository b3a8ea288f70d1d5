// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: where the kernel keeps a task's registers. Part of kernel_types.h.
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
};
struct pt_regs___call {
  __u64 regs[31];
  __u64 orig_x0;
  __s32 syscallno;
};
#pragma clang attribute pop

// As of the last switch, or of clone: only a main thread sets its own.
#define THREAD_POINTER(task) READ(task, thread.uw.tp_value)
#define SYSTEM_CALL_NUMBER(saved) READ(saved, syscallno)
#define SYSTEM_CALL_ARGUMENT_1(saved) READ(saved, orig_x0)
#define SYSTEM_CALL_ARGUMENT_2(saved) READ(saved, regs[1])
#define SYSTEM_CALL_ARGUMENT_3(saved) READ(saved, regs[2])
#define SYSTEM_CALL_ARGUMENT_4(saved) READ(saved, regs[3])

// user_pt_regs, which is ABI. pt_regs and a perf_event program's context start with one.
struct saved_registers {
  __u64 x[31];
  __u64 sp, ip, mode;  // `mode` is pstate.
};

#define ARGUMENT_1(regs) ((regs)->x[0])
#define ARGUMENT_2(regs) ((regs)->x[1])
#define ARGUMENT_3(regs) ((regs)->x[2])
#define ARGUMENT_4(regs) ((regs)->x[3])
#define ARGUMENT_5(regs) ((regs)->x[4])
#define IS_KERNEL_MODE(mode) (((mode)&0xf) != 0)
#define IS_64_BIT_MODE(mode) (((mode)&0x10) == 0)
#define CAN_WALK_MODE IS_64_BIT_MODE
#define IS_IN_SYSTEM_CALL(task, regs) \
  (SYSTEM_CALL_NUMBER((struct pt_regs___call*)user_registers_of(task)) >= 0)

static __always_inline void number_registers(__u64* gpr, const struct saved_registers* regs) {
  bpf_probe_read_kernel(gpr, USER_REGISTERS * sizeof(*gpr), regs);
}

// Both for a probe at a function's first instruction.
static __always_inline __u64 return_address_of(const struct saved_registers* call) {
  return CODE_ADDRESS(call->x[REG_LR]);
}

static __always_inline int is_made_by(const struct saved_registers* call, __u64 outer_sp,
                                      __u64 outer_return_address) {
  if (call->sp == outer_sp) return return_address_of(call) == outer_return_address;  // A tail call.
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (void*)(call->x[REG_FP] + 8));
  return CODE_ADDRESS(word) == outer_return_address;
}
