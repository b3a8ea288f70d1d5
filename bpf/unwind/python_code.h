// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Takes the fingerprints of code objects during a walk.
#pragma once

#include "bpf/unwind/primitives.h"
#include "bpf/unwind/python_print.h"

#define SHORT_TEXT_BYTES 128  // With the header. Most names are no longer.
#define PRINT_CACHE_BITS 13

// All CPUs share the cache with no lock: the seal doesn't fit an entry that is half written.
struct cached_print {
  __u64 print;
  __u64 seal;
};

#ifdef __bpf__

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1 << PRINT_CACHE_BITS);
  __type(key, __u32);
  __type(value, struct cached_print);
} python_prints SEC(".maps");

WALK_INLINE volatile struct cached_print* cached_print_for(__u64 key) {
  const __u32 index = key >> (64 - PRINT_CACHE_BITS);
  return bpf_map_lookup_elem(&python_prints, &index);
}

#else

WALK_INLINE volatile struct cached_print* cached_print_for(__u64 key) {
  (void)key;
  return 0;
}

#endif

// Reads bytes `from` to `to` of a structure to the same place in w->python.fields.
WALK_INLINE int read_python_fields(struct walk* w, __u64 address, __u64 from, __u64 to) {
  __u64 index = from / 8 % (PYTHON_FIELD_WORDS / 2), size = to - index * 8;
  KEEP_BOUND(index);
  KEEP_BOUND(size);
  // The verifier takes the scratch space as one, so `text` may count as room.
  if (index >= PYTHON_FIELD_WORDS / 2 || size > sizeof(w->python.fields)) return 1;
  return read_user(w, &w->python.fields[index], size, address + index * 8);
}

// 0 on failure.
WALK_INLINE __u64 read_text_print(struct walk* w, __u64 address) {
  __u64* words = w->python.text;
  __u64 known = PAGE_BYTES - address % PAGE_BYTES;
  if (known > SHORT_TEXT_BYTES) known = SHORT_TEXT_BYTES;
  if (known < w->cpython.text.ascii_data) known = w->cpython.text.ascii_data;
  KEEP_BOUND(known);
  if (known > SHORT_TEXT_BYTES || read_user(w, words, known, address)) return 0;
  const struct python_text text = python_text_of(&w->cpython, words);
  __u64 first = text.data / 8, size = text.size;
  if (text.is_apart || text.data + size > known) {
    const __u64 data = text.is_apart ? user_word(w, address + text.data) : address + text.data;
    KEEP_BOUND(size);
    if (size > PYTHON_TEXT_WORDS * 8) size = PYTHON_TEXT_WORDS * 8;
    if (read_user(w, words, size, data + text.size - size)) return 0;
    first = 0;
  }
  return print_of_text(words, first, size);
}

WALK_FUNCTION(read_file_print, struct walk* w, __u64 file) {
  w->python.file = file;
  w->python.file_print = read_text_print(w, file);
  return 0;
}

// Sets w->python.code_print. Non-zero on failure.
WALK_FUNCTION(read_code_print, struct walk* w, __u64 code) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (read_python_fields(w, code, layout->code.first_line, layout->code.line_table + 8)) return 1;
  s->code_print = print_of_code(layout, s->fields);
  if (!layout->prints_names) return 0;
  const __u64 file = python_field(s->fields, layout->code.file);
  if (file != s->file) read_file_print(w, file);
  const __u64 name_print = read_text_print(w, python_field(s->fields, layout->code.name));
  s->code_print = print_with_names(s->code_print, name_print, s->file_print);
  return 0;
}

// Likewise. A read is most of a frame's cost, and none is needed while no code can have taken
// another's place.
WALK_INLINE int find_code_print(struct walk* w, __u64 code) {
  struct python_scratch* s = &w->python;
  if (code == s->code && code) return 0;
  s->code = code;
  const __u64 key = mix_into(s->code_epoch, code);
  volatile struct cached_print* cached = s->code_epoch ? cached_print_for(key) : 0;
  if (cached) {
    s->code_print = cached->print;
    if (cached->seal == (key ^ s->code_print)) return 0;
  }
  if (read_code_print(w, code)) return 1;
  if (cached) {
    cached->print = s->code_print;
    cached->seal = key ^ s->code_print;
  }
  return 0;
}
