// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `malloc` event in processes that have no agent: a uprobe on each function of the family.

#include "bpf/capture.h"
#include "bpf/malloc_abi.h"

#define ALLOCATOR_STACK_BYTES 512  // More than one of the family uses before it calls another.
#define MAX_OUTER_CALLS 2048

const volatile struct native_malloc_config native SEC(".rodata.native");

SHARED_ARRAY(native_states, struct native_malloc_state, 1);

struct outer_call {
  __u64 function, sp, return_address, size, alignment;
};
RECENT_VALUES(outer_calls, struct task_key, struct outer_call, MAX_OUTER_CALLS);

// musl's calloc calls malloc, and so does glibc's realloc of null: the same bytes, seen twice.
static __always_inline int is_inner_call(struct task_struct* task, struct saved_registers* call,
                                         __u64 size, __u64 alignment) {
  const struct task_key thread = key_of(task);
  struct outer_call* outer = value_or_new(&outer_calls, &thread, &(struct outer_call){0});
  if (!outer) return 0;
  if (call->ip != outer->function && outer->sp - call->sp < ALLOCATOR_STACK_BYTES &&
      size - outer->size <= outer->alignment &&
      is_made_by(call, outer->sp, outer->return_address)) {
    return 1;
  }
  *outer = (struct outer_call){call->ip, call->sp, return_address_of(call), size, alignment};
  return 0;
}

static __always_inline int sample_call(struct saved_registers* call, __u64 size, __u64 alignment) {
  struct native_malloc_state* shared = element_at(&native_states, 0);
  if (!shared) return 0;
  ATOMIC_ADD(&shared->hits, 1);
  struct task_struct* task = current_task();
  const int level = admit(task);
  if (level < 0 || !shared->running || size > LARGEST_ALLOCATION) return 0;
  if (!is_own_uprobe(call, task, pid_at_level(task, level))) return 0;
  if (is_inner_call(task, call, size, alignment)) return 0;
  if (bpf_get_prandom_u32() % native.interval >= size) return 0;
  const struct capture_request request = {
      .weight = size > native.interval ? size : native.interval,
      .detail = {0, CALL_WITHOUT_AGENT},
      .level = level,
      .event = native.event,
  };
  capture(call, task, &request);
  return 0;
}

SEC("kprobe")
int on_malloc(struct saved_registers* call) { return sample_call(call, ARGUMENT_1(call), 0); }

SEC("kprobe")
int on_calloc(struct saved_registers* call) {
  return sample_call(call, ARGUMENT_1(call) * ARGUMENT_2(call), 0);
}

SEC("kprobe")
int on_realloc(struct saved_registers* call) { return sample_call(call, ARGUMENT_2(call), 0); }

SEC("kprobe")
int on_memalign(struct saved_registers* call) {
  return sample_call(call, ARGUMENT_2(call), ARGUMENT_1(call));
}

SEC("kprobe")
int on_posix_memalign(struct saved_registers* call) {
  return sample_call(call, ARGUMENT_3(call), ARGUMENT_2(call));
}
