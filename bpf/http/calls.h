// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Which system calls move a socket's bytes, and where those are.
#pragma once

#include <asm/unistd.h>

#include "bpf/http/arrivals.h"

enum call_shape {
  CALL_OTHER,
  CALL_AWAITS_EVENTS,
  CALL_BUFFER,
  CALL_VECTOR,
  CALL_MESSAGE,
  CALL_FILE
};

struct socket_call {
  enum call_shape shape;
  int is_write;
};

// MSG_OOB, MSG_PEEK, MSG_TRUNC and MSG_ERRQUEUE.
#define NOT_A_PLAIN_READ (0x1 | 0x2 | 0x20 | 0x2000)
#define MESSAGE_VECTOR_OFFSET 16  // Of msg_iov.
#define SOCK_STREAM 1
#define IPPROTO_TCP 6

static __always_inline struct socket_call read_with(__u64 flags, enum call_shape shape) {
  return (struct socket_call){flags & NOT_A_PLAIN_READ ? CALL_OTHER : shape, 0};
}

static __always_inline struct socket_call kind_of_call(const struct pt_regs___call* regs) {
  switch (SYSTEM_CALL_NUMBER(regs)) {
    case __NR_read:
      return (struct socket_call){CALL_BUFFER, 0};
    case __NR_readv:
      return (struct socket_call){CALL_VECTOR, 0};
    case __NR_recvfrom:
      return read_with(SYSTEM_CALL_ARGUMENT_4(regs), CALL_BUFFER);
    case __NR_recvmsg:
      return read_with(SYSTEM_CALL_ARGUMENT_3(regs), CALL_MESSAGE);
    case __NR_write:
    case __NR_sendto:
      return (struct socket_call){CALL_BUFFER, 1};
    case __NR_writev:
      return (struct socket_call){CALL_VECTOR, 1};
    case __NR_sendmsg:
      return (struct socket_call){CALL_MESSAGE, 1};
    case __NR_sendfile:
      return (struct socket_call){CALL_FILE, 1};
#ifdef __NR_epoll_wait
    case __NR_epoll_wait:
#endif
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
      return (struct socket_call){CALL_AWAITS_EVENTS, 0};
    default:
      return (struct socket_call){CALL_OTHER, 0};
  }
}

// Null unless it was accepted: what a client reads must never pass for a request.
static __always_inline struct tcp_sock* served_socket_at(struct task_struct* task, __u32 fd) {
  struct sock* sock = socket_at(task, fd);
  return sock && was_accepted(sock) ? (void*)sock : NULL;
}

// These were bit fields before Linux 5.6.
static __always_inline int is_tcp(const struct sock* sock) {
  return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_protocol) == IPPROTO_TCP &&
         BPF_CORE_READ_BITFIELD_PROBED(sock, sk_type) == SOCK_STREAM;
}
