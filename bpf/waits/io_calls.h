// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The system calls that `io` times: name, number, and whether the result counts bytes.
#pragma once

#include <asm/unistd.h>

#include "bpf/unwind/architecture.h"

// A JVM waits for a socket that has a timeout in poll, and reads only when there are bytes.
#define IO_POLL POLL_SYSTEM_CALL

// clang-format off
#define IO_SYSTEM_CALLS(X)                                                                      \
  X(read, __NR_read, 1) X(write, __NR_write, 1) X(poll, IO_POLL, 0) X(pread, __NR_pread64, 1)   \
  X(pwrite, __NR_pwrite64, 1) X(readv, __NR_readv, 1) X(writev, __NR_writev, 1)                 \
  X(sendfile, __NR_sendfile, 1) X(send, __NR_sendto, 1) X(recv, __NR_recvfrom, 1)               \
  X(sendmsg, __NR_sendmsg, 1) X(recvmsg, __NR_recvmsg, 1) X(fsync, __NR_fsync, 0)               \
  X(fdatasync, __NR_fdatasync, 0) X(splice, __NR_splice, 1) X(preadv, __NR_preadv, 1)           \
  X(pwritev, __NR_pwritev, 1) X(recvmmsg, __NR_recvmmsg, 0) X(sendmmsg, __NR_sendmmsg, 0)       \
  X(copy_file_range, __NR_copy_file_range, 1) X(preadv2, __NR_preadv2, 1)                       \
  X(pwritev2, __NR_pwritev2, 1)
// clang-format on
