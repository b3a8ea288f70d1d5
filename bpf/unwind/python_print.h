// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A code object's fingerprint. A walk takes it, and the recorder takes it again from the bytes that
// it names the code by. So code that has since taken the address doesn't pass for the sampled one.
#pragma once

#include "bpf/unwind/arithmetic.h"
#include "bpf/unwind/python_layout.h"

// The word at an offset of a structure whose first words are `fields`, from that byte on.
WALK_INLINE __u64 python_field(const __u64* fields, __u64 offset) {
  __u64 index = offset / 8;
  KEEP_BOUND(index);
  return fields[index & (PYTHON_FIELD_WORDS - 1)] >> offset % 8 * 8;
}

// What lies from its first line to its line table never changes. Since 3.12 that holds co_version.
WALK_INLINE __u64 print_of_code(const struct python_layout* layout, const __u64* fields) {
  __u64 print = 0;
  for (__u64 i = 0; i < 12; i++) {
    const __u64 offset = layout->code.line_table - i * 8;
    if (offset + 7 < layout->code.first_line) break;
    print = mix_into(print, python_field(fields, offset));
  }
  return print;
}

struct python_text {
  __u64 data;  // From the start of the object.
  __u64 size;
  __u64 character_size;
  __u64 is_apart;  // As in an instance of a subclass. Then a pointer to it lies at `data`.
};

// `header` is the first words of a str.
WALK_INLINE struct python_text python_text_of(const struct python_layout* layout,
                                              const __u64* header) {
  const __u64 state = python_field(header, layout->text.length + 16) >> layout->text.kind_shift;
  struct python_text text;
  text.is_apart = !(state & 8);
  text.data = (state & 24) == 24 ? layout->text.ascii_data : layout->text.other_data;
  text.character_size = state & 7;
  text.size = (__u32)python_field(header, layout->text.length) * text.character_size;
  return text;
}

// Of `size` bytes from words[first] on.
WALK_INLINE __u64 print_of_text(const __u64* words, __u64 first, __u64 size) {
  __u64 print = size;
  for (__u64 i = 0; i < PYTHON_TEXT_WORDS && i < size / 8; i++) {
    __u64 index = first + i;
    KEEP_BOUND(index);
    print = mix_into(print, words[index & (PYTHON_TEXT_BUFFER_WORDS - 1)]);
  }
  __u64 last = first + size / 8;
  KEEP_BOUND(last);
  return mix_into(print, words[last & (PYTHON_TEXT_BUFFER_WORDS - 1)] & ~(~0ULL << size % 8 * 8));
}

WALK_INLINE __u64 print_with_names(__u64 code, __u64 name, __u64 file) {
  return mix_into(mix_into(code, name), file);
}
