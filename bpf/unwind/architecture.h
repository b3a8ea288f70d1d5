// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The architecture of the profiled code. It is the compiler's, unless the build defines
// JVMBPF_ARM64: for BPF programs, and to replay arm64 stacks on another machine.
#pragma once

#if defined(__aarch64__) && !defined(JVMBPF_ARM64)
#define JVMBPF_ARM64
#endif

#ifdef JVMBPF_ARM64
#include "bpf/unwind/architecture_arm64.h"
#else
#include "bpf/unwind/architecture_x86.h"
#endif
