// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The maps that more than one part of the sampler uses. The recorder sizes those that depend on the
// machine.
#pragma once

#include "bpf/common_maps.h"

// A value per task, which the kernel frees with the task. The recorder's key is a pidfd.
#define TASK_STORAGE(name, element)          \
  struct {                                   \
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
    __uint(map_flags, BPF_F_NO_PREALLOC);    \
    __type(key, int);                        \
    __type(value, element);                  \
  } name SEC(".maps")

TASK_STORAGE(processes, struct process_entry);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
