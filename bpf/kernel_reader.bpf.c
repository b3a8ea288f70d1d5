// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads the kernel's own code. It is attached to nothing: the recorder runs it.

#include "bpf/kernel_types.h"

char LICENSE[] SEC("license") = "GPL";

unsigned char piece[256];

SEC("raw_tp")
int read_piece(__u64* arguments) {
  return bpf_probe_read_kernel(piece, sizeof(piece), (void*)arguments[0]) != 0;
}
