// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The x86-64 system calls that `io` times: name, number, and whether the result counts bytes.
#pragma once

// A JVM waits for a socket that has a timeout in poll, and reads only when there are bytes.
#define IO_POLL 7

// clang-format off
#define IO_SYSTEM_CALLS(X)                                                               \
  X(read, 0, 1) X(write, 1, 1) X(poll, IO_POLL, 0) X(pread, 17, 1) X(pwrite, 18, 1)      \
  X(readv, 19, 1) X(writev, 20, 1) X(sendfile, 40, 1) X(send, 44, 1) X(recv, 45, 1)      \
  X(sendmsg, 46, 1) X(recvmsg, 47, 1) X(fsync, 74, 0) X(fdatasync, 75, 0)                \
  X(splice, 275, 1) X(preadv, 295, 1) X(pwritev, 296, 1) X(recvmmsg, 299, 0)             \
  X(sendmmsg, 307, 0) X(copy_file_range, 326, 1) X(preadv2, 327, 1) X(pwritev2, 328, 1)
// clang-format on
