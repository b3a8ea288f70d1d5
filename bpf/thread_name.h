// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads a Java thread's name from the heap, in the kernel or on the host.
#pragma once

#include "bpf/thread_name_abi.h"

#define NAME_INLINE static inline __attribute__((always_inline))

// Non-zero on failure. The file that includes this one defines it.
NAME_INLINE int read_name_memory(const void* memory, void* out, __u32 size, __u64 address);

NAME_INLINE __u64 name_number(const void* memory, __u64 address, __u32 size) {
  __u64 number = 0;
  return read_name_memory(memory, &number, size, address) ? 0 : number;
}

NAME_INLINE __u64 object_of_word(const struct thread_name_layout* layout, __u64 word) {
  if (!layout->colored_low_bits) return word;
  // The address begins just above whichever of the four "remapped" bits is set.
  if (word & 1 << 12) return word >> 13;
  if (word & 1 << 13) return word >> 14;
  return word & 1 << 14 ? word >> 15 : word >> 16;
}

NAME_INLINE __u64 reference_at(const void* memory, const struct thread_name_layout* layout,
                               __u64 field) {
  return layout->compressed ? name_number(memory, field, 4) : name_number(memory, field, 8);
}

NAME_INLINE __u64 object_of_reference(const struct thread_name_layout* layout, __u64 reference) {
  return layout->compressed ? layout->heap_base + (reference << (layout->shift & 31))
                            : object_of_word(layout, reference);
}

// Leaves `name` unknown for a thread that is not Java's, and at times while objects move.
NAME_INLINE void read_thread_name(const void* memory, const struct thread_name_layout* layout,
                                  __u64 thread, struct thread_name* name) {
  name->header.is_known = 0;
  if (!thread || !layout->thread_object) return;
  __u64 root = thread + layout->thread_object;
  if (layout->object_is_in_handle) root = name_number(memory, root, 8);
  const __u64 object = root ? object_of_word(layout, name_number(memory, root, 8)) : 0;
  // The object points back at its thread, unless it has moved and something else lies there.
  if (!object || name_number(memory, object + layout->java_thread, 8) != thread) return;

  const __u64 reference = reference_at(memory, layout, object + layout->name);
  const __u64 string = object_of_reference(layout, reference);
  const __u64 class_word = name_number(memory, string + layout->class_word, 8);
  if ((class_word & layout->class_mask) != layout->string_class) return;
  name->header.may_be_stale =
      layout->bad_colors && (reference & name_number(memory, layout->bad_colors, 8));
  // JDK 8 has a char[]. Later ones have a byte[] of Latin-1 or of UTF-16.
  name->header.is_wide = !layout->coder || name_number(memory, string + layout->coder, 1);
  const __u64 array =
      object_of_reference(layout, reference_at(memory, layout, string + layout->value));
  __u32 length = 0;
  if (read_name_memory(memory, &length, sizeof(length), array + layout->array_length)) return;
  __u64 size = layout->coder ? length : 2 * (__u64)length;
  if (!name->header.is_wide && size > MAX_NAME_CHARACTERS) size = MAX_NAME_CHARACTERS;
  asm volatile("" : "+r"(size));  // Keeps the next bound in a form that the verifier sees.
  if (size > sizeof(name->text)) size = sizeof(name->text);
  name->header.size = (__u16)size;
  name->header.is_known =
      !read_name_memory(memory, name->text, (__u32)size, array + layout->array_data);
}
