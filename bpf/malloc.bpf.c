// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `malloc` and `leaks` events: a uprobe on the function that the agent calls for each sampled
// allocation, and for the free of one. jvm-agent/channel.h gives its arguments.

#include "bpf/capture.h"
#include "bpf/malloc_abi.h"

#define CALL_FREE 0

const volatile __u32 event SEC(".rodata.event");

SHARED_ARRAY(malloc_states, struct malloc_state, 1);

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MAX_LIVE_BLOCKS);
  __type(key, struct live_block);
  __type(value, __u8);
} live_blocks SEC(".maps");

SEC("kprobe")
int on_sampled_call(struct saved_registers* call) {
  struct task_struct* task = current_task();
  struct malloc_state* shared = element_at(&malloc_states, 0);
  if (!shared || shared->stopped) return 0;
  struct live_block block = {image_of(task), ARGUMENT_2(call)};
  if (ARGUMENT_1(call) == CALL_FREE) {
    bpf_map_delete_elem(&live_blocks, &block);
    return 0;
  }
  const int level = admit(task);
  if (level < 0) return 0;
  const __u8 unused = 0;
  if (!block.address || bpf_map_update_elem(&live_blocks, &block, &unused, BPF_ANY)) {
    block.address = 0;
    ATOMIC_ADD(&shared->untracked, 1);
  }
  const struct capture_request request = {
      .weight = ARGUMENT_3(call),
      .detail = {block.address, ARGUMENT_1(call)},
      .event = event,
      .level = level,
  };
  capture(call, task, &request);
  return 0;
}
