// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The record in which a thread tells what it works on, as in OpenTelemetry's OTEP 4947.
#pragma once

#include <linux/types.h>

// Where each thread of a process has its own copy of one variable.
struct thread_local_place {
  __s64 offset;  // From the thread pointer, or within the module's block.
  __u32 module;  // Its number in the thread's vector of blocks, or 0.
  __s16 vector;  // Where that is, from the thread pointer.
  __u8 entry_size;
  __u8 is_known;
};

#define CONTEXT_ATTRIBUTE_BYTES 612

struct trace_context {
  __u8 trace_id[16];
  __u8 span_id[8];
  __u8 is_valid;
  __u8 flags;
  __u16 attributes_size;
  __u8 attributes[CONTEXT_ATTRIBUTE_BYTES];  // Each is a key's number, a size, and the value.
};
