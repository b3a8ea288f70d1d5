// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The fields of a socket that the events read.
#pragma once

#include "bpf/descriptors.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct in6_addr {
  union {
    __u8 u6_addr8[16];
  } in6_u;
};
struct sock_common {
  __u32 skc_daddr;
  __u16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  struct in6_addr skc_v6_daddr;
};
struct sock {
  __u16 sk_type;
  __u16 sk_protocol;
  __u32 sk_max_ack_backlog;
  struct socket_wq* sk_wq;
};
#pragma clang attribute pop

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

// Null if the descriptor is no socket.
static __always_inline struct sock* socket_at(struct task_struct* task, __u32 fd) {
  struct file* file = file_at(task, fd);
  struct socket* socket = BPF_CORE_READ(file, private_data);
  return socket && BPF_CORE_READ(socket, file) == file ? BPF_CORE_READ(socket, sk) : NULL;
}

// It has a copy of its listener's backlog.
static __always_inline int was_accepted(const struct sock* sock) {
  return BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
}

// Into 16 bytes. Gives the family, or 0 if it is not the internet's.
static __always_inline int read_peer_address(void* out, const struct sock_common* sock) {
  const __u16 family = BPF_CORE_READ(sock, skc_family);
  if (family == AF_INET) {
    bpf_core_read(out, 4, &sock->skc_daddr);
  } else if (family == AF_INET6 && bpf_core_field_exists(sock->skc_v6_daddr)) {
    bpf_probe_read_kernel(out, 16,
                          (void*)sock + bpf_core_field_offset(struct sock_common, skc_v6_daddr));
  } else {
    return 0;
  }
  return family;
}
