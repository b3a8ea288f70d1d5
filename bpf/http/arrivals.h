// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// When a socket's bytes arrived. A request that waits for a worker lies unread for most of its
// time.
#pragma once

#include "bpf/sockets.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct tcp_sock {
  __u32 rcv_nxt;
  __u32 copied_seq;
  __u32 write_seq;
};
struct sk_buff {
  char cb[48];
};
struct tcp_skb_cb {
  __u32 seq;
  __u32 end_seq;
};
#pragma clang attribute pop

struct arrival {
  __u64 time;
  __u32 from, to;  // Sequence numbers.
};

// A batch begins with a segment that finds nothing unread. The next can begin before the read that
// took this one has returned.
struct arrivals {
  struct arrival last_segment, batch, batch_before;
};
RECENT_VALUES(arrivals_by_socket, __u64, struct arrivals, 1 << 15);

// This runs in a softirq, and perhaps before accept(), so it can't tell whose socket it is.
SEC("tp_btf/tcp_probe")
int on_segment(__u64* arguments) {
  const __u64 socket = arguments[0];
  // As was_accepted(), but a hook's own argument needs no helper to be read.
  if (((const struct sock*)socket)->sk_max_ack_backlog == 0) return 0;
  const struct tcp_sock* tcp = (void*)socket;
  const struct tcp_skb_cb* segment =
      (void*)arguments[1] + bpf_core_field_offset(struct sk_buff, cb);
  const __u32 from = BPF_CORE_READ(segment, seq), to = BPF_CORE_READ(segment, end_seq);
  if (from == to || from != BPF_CORE_READ(tcp, rcv_nxt)) return 0;
  const struct arrivals none = {};
  struct arrivals* seen = value_or_new(&arrivals_by_socket, &socket, &none);
  if (!seen) return 0;
  const struct arrival now = {bpf_ktime_get_ns(), from, to};
  seen->last_segment = now;
  if (from == seen->batch.to && from != BPF_CORE_READ(tcp, copied_seq)) {
    seen->batch.to = to;
  } else {
    seen->batch_before = seen->batch;
    seen->batch = now;
  }
  return 0;
}

static __always_inline int covers(const struct arrival* arrival, __u32 sequence) {
  return sequence - arrival->from < arrival->to - arrival->from;
}

// 0 if it was not seen.
static __always_inline __u64 arrival_time(__u64 socket, __u32 sequence) {
  const struct arrivals* seen = bpf_map_lookup_elem(&arrivals_by_socket, &socket);
  if (!seen) return 0;
  if (covers(&seen->last_segment, sequence)) return seen->last_segment.time;
  if (covers(&seen->batch, sequence)) return seen->batch.time;
  return covers(&seen->batch_before, sequence) ? seen->batch_before.time : 0;
}
