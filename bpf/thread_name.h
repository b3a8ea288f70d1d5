// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads a Java thread's name and what it waits for from the heap, in the kernel or on the host.
#pragma once

#include "bpf/small_reads.h"
#include "bpf/thread_name_abi.h"
#include "bpf/unwind/architecture.h"

READS_INLINE __u64 object_of_word(const struct thread_name_layout* layout, __u64 word) {
  return layout->colored_low_bits ? ZGC_ADDRESS(word) : word;
}

READS_INLINE __u64 reference_at(const void* memory, const struct thread_name_layout* layout,
                                __u64 field) {
  return layout->compressed ? read_number(memory, field, 4) : read_number(memory, field, 8);
}

READS_INLINE __u64 object_of_reference(const struct thread_name_layout* layout, __u64 reference) {
  return layout->compressed ? layout->heap_base + (reference << (layout->shift & 31))
                            : object_of_word(layout, reference);
}

READS_INLINE int is_stale(const void* memory, const struct thread_name_layout* layout,
                          __u64 reference) {
  return layout->bad_colors && (reference & read_number(memory, layout->bad_colors, 8));
}

READS_INLINE __u64 word_in_root(const void* memory, const struct thread_name_layout* layout,
                                __u64 root) {
  if (layout->object_is_in_handle) root = read_number(memory, root, 8);
  return root ? read_number(memory, root, 8) : 0;
}

// The java.lang.Thread that runs on a JavaThread, and its id if it is virtual. 0 for a thread that
// is not Java's, and at times while objects move.
READS_INLINE __u64 running_thread_object(const void* memory,
                                         const struct thread_name_layout* layout, __u64 thread,
                                         __u64* virtual_id) {
  *virtual_id = 0;
  if (!thread || !layout->thread_object) return 0;
  const __u64 word = word_in_root(memory, layout, thread + layout->running_object);
  const __u64 object = object_of_word(layout, word);
  if (!object) return 0;
  // The object points back at its thread, unless it is virtual, or has moved and left its place.
  const __u64 back = read_number(memory, object + layout->java_thread, 8);
  if (back == thread) return object;
  if (back || layout->running_object == layout->thread_object || is_stale(memory, layout, word))
    return 0;
  const __u64 carrier =
      object_of_word(layout, word_in_root(memory, layout, thread + layout->thread_object));
  if (read_number(memory, carrier + layout->java_thread, 8) != thread) return 0;
  *virtual_id = read_number(memory, object + layout->id, 8);
  return *virtual_id ? object : 0;
}

READS_INLINE void read_awaited(const void* memory, const struct thread_name_layout* layout,
                               __u64 thread, struct awaited* out) {
  out->address = out->class_word = 0;
  __u64 virtual_id;
  // First, since a collector's thread has other data where a Java thread has its monitor.
  const __u64 object = running_thread_object(memory, layout, thread, &virtual_id);
  if (!object || !layout->pending_monitor) return;
  out->address = read_number(memory, thread + layout->pending_monitor, 8);
  const __u64 blocker =
      out->address ? 0 : reference_at(memory, layout, object + layout->park_blocker);
  const __u64 address = blocker ? object_of_reference(layout, blocker) : 0;
  if (address)
    out->class_word = read_number(memory, address + layout->class_word, 8) & layout->class_mask;
  if (out->class_word) out->address = address;
}

READS_INLINE void read_thread_name(const void* memory, const struct thread_name_layout* layout,
                                   __u64 thread, struct thread_name* name) {
  name->header.is_known = 0;
  const __u64 object = running_thread_object(memory, layout, thread, &name->header.virtual_id);
  if (!object) return;
  const __u64 reference = reference_at(memory, layout, object + layout->name);
  const __u64 string = object_of_reference(layout, reference);
  const __u64 class_word = read_number(memory, string + layout->class_word, 8);
  if ((class_word & layout->class_mask) != layout->string_class) return;
  name->header.may_be_stale = is_stale(memory, layout, reference);
  // JDK 8 has a char[]. Later ones have a byte[] of Latin-1 or of UTF-16.
  name->header.is_wide = !layout->coder || read_number(memory, string + layout->coder, 1);
  const __u64 array =
      object_of_reference(layout, reference_at(memory, layout, string + layout->value));
  __u32 length = 0;
  if (read_bytes(memory, &length, sizeof(length), array + layout->array_length)) return;
  __u64 size = layout->coder ? length : 2 * (__u64)length;
  if (!name->header.is_wide && size > MAX_NAME_CHARACTERS) size = MAX_NAME_CHARACTERS;
  asm volatile("" : "+r"(size));  // Keeps the next bound in a form that the verifier sees.
  if (size > sizeof(name->text)) size = sizeof(name->text);
  name->header.size = (__u16)size;
  name->header.is_known = !read_bytes(memory, name->text, (__u32)size, array + layout->array_data);
}
