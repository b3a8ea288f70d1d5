// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `wall`, `offcpu` and `io` events, and the stacks of `lock`'s open waits. Each loads only its
// own programs.

#include "bpf/waits/asked.h"
#include "bpf/waits/io.h"
#include "bpf/waits/off_cpu.h"
