// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Small reads of a JVM's memory. A word that can't be read is 0, which no caller takes as valid.
#pragma once

#include "bpf/unwind/primitives.h"

WALK_INLINE int in_range(const struct hotspot_range* range, __u64 address) {
  return address - range->begin < range->size;
}

WALK_INLINE __u64 stack_word(struct walk* w, __u64 address) {
  __u64 word = 0;
  return read_stack(w, address, &word) ? 0 : word;
}

// For a read that may ask for too much: the next page may never have been touched. `limit` is the
// size of `out`. Non-zero on failure.
WALK_INLINE int read_user_or_to_page_end(struct walk* w, void* out, __u64 size, __u64 limit,
                                         __u64 address) {
  KEEP_BOUND(size);
  if (size > limit) return 1;
  if (!read_user(w, out, size, address)) return 0;
  __u64 rest = PAGE_BYTES - (address & (PAGE_BYTES - 1));
  KEEP_BOUND(rest);
  return rest > limit || read_user(w, out, rest, address);
}

WALK_INLINE __u64 load_unaligned(const __u8* bytes) {
#ifdef __bpf__
  return *(const __u64*)bytes;  // A memcpy would become eight loads.
#else
  __u64 word;
  __builtin_memcpy(&word, bytes, sizeof(word));
  return word;
#endif
}

WALK_INLINE __u64 header_word(const struct walk* w, __u64 offset) {
  KEEP_BOUND(offset);
  return load_unaligned(&w->java.header[offset & (HOTSPOT_HEADER_BYTES - 1)]);
}

// The first `size` bytes of a HeapBlock and its blob. False unless the block is in use.
WALK_INLINE int read_header(struct walk* w, __u64 block, __u64 size) {
  return !read_user_or_to_page_end(w, w->java.header, size, HOTSPOT_HEADER_BYTES, block) &&
         (__u8)header_word(w, w->jvm.blob.used) != 0;
}

// Whether a little-endian word begins with the up to 8 bytes of a string literal.
#define STARTS_WITH(word, text) \
  (((word) & (~0ULL >> (64 - 8 * (sizeof(text) - 1)))) == LITERAL_WORD(text))
#define LITERAL_WORD(text)                                                                         \
  (LITERAL_BYTE(text, 0) | LITERAL_BYTE(text, 1) | LITERAL_BYTE(text, 2) | LITERAL_BYTE(text, 3) | \
   LITERAL_BYTE(text, 4) | LITERAL_BYTE(text, 5) | LITERAL_BYTE(text, 6) | LITERAL_BYTE(text, 7))
#define LITERAL_BYTE(text, i) ((__u64)(__u8)(text "\0\0\0\0\0\0\0")[i] << (8 * (i)))

WALK_INLINE void move_to(struct walk* w, __u64 pc, __u64 sp, __u64 fp) {
  w->at.regs.pc = CODE_ADDRESS(pc);
  w->at.regs.sp = sp;
  w->at.regs.fp = fp;
  w->at.interrupted = 0;
}

// Returns 0, so that a step can end with it.
WALK_INLINE int stop_walk(struct walk* w, __u32 reason) {
  w->at.stop = reason;
  return 0;
}
