// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The maps that all events share. With no program here, libbpf need not search the kernel's types.

#include "bpf/agent_signal.h"
#include "bpf/target_filter.h"
#include "bpf/window.h"
