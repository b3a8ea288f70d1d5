// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A uprobe on the function that the agent calls for each sample, and on JDK 8's allocation outside
// the current TLAB, for which it makes up the same call.

#include "bpf/agent_probe_abi.h"
#include "bpf/capture.h"

SHARED_ARRAY(agent_probe_states, struct agent_probe_state, 1);
SHARED_ARRAY(probe_calls, struct probe_call, KEPT_PROBE_CALLS);

static __always_inline __u64 weigh_tlab(__u64 bytes, __u64 interval) {
  if (bytes >= interval) return bytes;
  return bpf_get_prandom_u32() % interval < bytes ? interval : 0;
}

SEC("kprobe")
int on_agent_probe(struct saved_registers* registers) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct agent_probe_state* shared = element_at(&agent_probe_states, 0);
  if (!shared || shared->stopped) return 0;
  const __u64 place = bpf_get_attach_cookie(registers);
  __u64 first = ARGUMENT_1(registers), second = ARGUMENT_2(registers),
        third = ARGUMENT_3(registers);
  KEEP_BOUND(second);  // The verifier wants each read of the context at a fixed offset.
  KEEP_BOUND(third);
  __u64 head[2] = {PROBE_KIND_HEAP, 0};
  if (place == AT_AGENT) {
    bpf_probe_read_user(head, sizeof(head), (void*)first);
  } else {
    head[1] = weigh_tlab(place == AT_TLAB_BYTES_SECOND ? second : third, shared->tlab_interval);
  }
  const __u64 kind = head[0], weight = head[1];
  if (kind >= PROBE_KINDS || weight == 0 || shared->event_after[kind] == 0) return 0;
  const int level = admit(task);
  if (level < 0) return 0;

  const __u64 serial = __sync_fetch_and_add(&shared->calls, 1);
  struct probe_call* call = element_at(&probe_calls, serial % KEPT_PROBE_CALLS);
  if (!call) return 0;
  if (place == AT_AGENT) {
    bpf_probe_read_user(call, sizeof(*call), (void*)first);
  } else {
    call->id = first;
    call->text[0] = 0;
  }
  call->kind = kind;
  const struct capture_request request = {
      .weight = weight,
      .detail = {serial},
      .event = shared->event_after[kind] - 1,
      .level = level,
  };
  capture(registers, task, &request);
  return 0;
}
