// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Scratch space for the programs of probe.bpf.c, which can be preempted or interrupt each other.
#pragma once

#include "bpf/capture.h"
#include "bpf/probe_abi.h"

const volatile struct probe_config probe SEC(".rodata.probe");

// This CPU's scratch space or a spare one, locked; -1 if all are busy.
WALK_FUNCTION claim_slot(void) {
  for (__u32 attempt = 0; attempt <= SPARE_SLOTS; attempt++) {
    const __u32 index = attempt == 0 ? bpf_get_smp_processor_id() : probe.cpus + attempt - 1;
    struct scratch* s = element_at(&scratches, index);
    if (s && !__sync_lock_test_and_set(&s->busy, 1)) return (int)index;
  }
  COUNT(scratch_busy);
  return -1;
}
