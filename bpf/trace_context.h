// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads a thread's trace context, in the kernel or on the host.
#pragma once

#include "bpf/small_reads.h"
#include "bpf/trace_context_abi.h"

// 0 if the thread has no block for that module yet.
READS_INLINE __u64 thread_local_address(const void* memory, const struct thread_local_place* place,
                                        __u64 thread_pointer) {
  if (!place->module) return thread_pointer + place->offset;
  const __u64 vector = read_number(memory, thread_pointer + place->vector, 8);
  // glibc, whose entries are two words, keeps their number before them. musl keeps it in the first.
  const __u64 modules = read_number(memory, place->entry_size == 16 ? vector - 16 : vector, 8);
  if (place->module > modules) return 0;
  const __u64 block = read_number(memory, vector + (__u64)place->module * place->entry_size, 8);
  return block + 1 > 1 ? block + place->offset : 0;
}

// False if it has none.
READS_INLINE int read_trace_context(const void* memory, const struct thread_local_place* place,
                                    __u64 thread_pointer, struct trace_context* out) {
  const __u32 head = __builtin_offsetof(struct trace_context, attributes);
  const __u64 variable = thread_local_address(memory, place, thread_pointer);
  const __u64 record = variable ? read_number(memory, variable, 8) : 0;
  if (!record || read_bytes(memory, out, head, record) || out->is_valid != 1) return 0;
  __u64 size = out->attributes_size;
  asm volatile("" : "+r"(size));  // Keeps the bound in a form that the verifier sees.
  if (size > CONTEXT_ATTRIBUTE_BYTES) size = CONTEXT_ATTRIBUTE_BYTES;
  out->attributes_size = (__u16)size;
  if (size && read_bytes(memory, out->attributes, (__u32)size, record + head))
    out->attributes_size = 0;
  return 1;
}
