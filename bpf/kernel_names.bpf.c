// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Has the kernel name one of its addresses. It is attached to nothing: the recorder runs it.

#include "bpf/kernel_types.h"

char LICENSE[] SEC("license") = "GPL";

char name[640];  // The kernel's KSYM_NAME_LEN, and a module's name.

SEC("raw_tp")
int name_address(__u64* arguments) {
  static const char format[] = "%ps";
  __u64 address = arguments[0];
  return bpf_snprintf(name, sizeof(name), format, &address, sizeof(address)) <= 0;
}
