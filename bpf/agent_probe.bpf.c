// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A uprobe on the function that the agent calls for each sample, and one on JDK 8's allocation
// outside the current TLAB, for which it makes up the same call.

#include "bpf/agent_probe_abi.h"
#include "bpf/capture.h"
#include "bpf/tlab_weights.h"

_Static_assert(sizeof(struct probe_call) <= MAX_PAYLOAD_BYTES, "a call is a payload");

SHARED_ARRAY(agent_probe_states, struct agent_probe_state, 1);

static __always_inline __u64 thin_bytes(__u64 bytes, __u64 interval) {
  if (bytes >= interval) return bytes;
  return bpf_get_prandom_u32() % interval < bytes ? interval : 0;
}

// The first argument is the address of the agent's probe_call, or else the class.
static __always_inline void sample_call(struct saved_registers* registers, struct task_struct* task,
                                        __u32 level, __u64 kind, __u64 weight, int is_agents) {
  const struct agent_probe_state* shared = element_at(&agent_probe_states, 0);
  __u64 index = kind;
  KEEP_BOUND(index);
  if (!shared || shared->stopped || kind >= PROBE_KINDS || weight == 0) return;
  const __u8 event_after = shared->event_after[index & (PROBE_KINDS - 1)];
  struct scratch* s = event_after ? claim_scratch(0) : NULL;
  if (!s) return;
  struct probe_call* call = (struct probe_call*)s->payload;
  if (is_agents) {
    bpf_probe_read_user(call, sizeof(*call), (void*)ARGUMENT_1(registers));
  } else {
    call->id = ARGUMENT_1(registers);
    call->text[0] = 0;
  }
  call->kind = kind;
  const struct capture_request request = {
      .weight = weight, .payload_size = sizeof(*call), .event = event_after - 1, .level = level};
  capture_into(s, registers, task, &request);
  release_scratch(s);
}

SEC("kprobe")
int on_agent_probe(struct saved_registers* registers) {
  struct task_struct* task = current_task();
  const int level = admit(task);
  __u64 head[2];
  if (level < 0 || bpf_probe_read_user(head, sizeof(head), (void*)ARGUMENT_1(registers))) return 0;
  sample_call(registers, task, level, head[0], head[1], 1);
  return 0;
}

SEC("kprobe")
int on_tlab_probe(struct saved_registers* registers) {
  struct task_struct* task = current_task();
  const struct agent_probe_state* shared = element_at(&agent_probe_states, 0);
  const int level = admit(task);
  if (!shared || level < 0) return 0;
  const __u64 bytes = weigh_tlab_object(registers, pid_at_level(task, level));
  sample_call(registers, task, level, PROBE_KIND_HEAP, thin_bytes(bytes, shared->tlab_interval), 0);
  return 0;
}
