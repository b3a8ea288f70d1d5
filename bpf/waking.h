// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Who is behind a wake-up. In an interrupt, the current task is a bystander.
#pragma once

#include <asm/unistd.h>

#include "bpf/task.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} pointer_as_number SEC(".maps");

// The verifier allows no sums with pointers, and forgets that this is one.
static __always_inline __u64 number_of(const void* pointer) {
  volatile __u64* place = element_at(&pointer_as_number, 0);
  if (!place) return 0;
  *place = (__u64)pointer;
  return *place;
}

static __always_inline int is_on_kernel_stack_of(struct task_struct* task, __u64 address) {
  return address >= (__u64)READ(task, stack) && address < number_of(user_registers_of(task));
}

// The current task's system call, or -1 in an interrupt. One that comes in the kernel has a stack
// of its own, where the hook's `arguments` then lie. One that comes in user code saves no call.
static __always_inline int current_system_call(struct task_struct* task, const __u64* arguments) {
  if ((READ(task, flags) & PF_KTHREAD) || !is_on_kernel_stack_of(task, number_of(arguments)))
    return -1;
  const struct pt_regs___call* regs = user_registers_of(task);
  return (int)SYSTEM_CALL_NUMBER(regs);
}
