// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What differs between the kernel's and the host's build of the unwinder, and the helpers on top.
#pragma once

#include "bpf/unwind/arithmetic.h"
#include "bpf/unwind/walk.h"

#ifdef __bpf__

#include <bpf/bpf_helpers.h>

// WALK_FUNCTION(name, struct walk* w, up to four numbers) { ... } returns an int. The verifier
// checks a global function once, not at each call, but before Linux 5.12 it lets none take a
// pointer. So the walk is passed as its slot, and found again.
#define WALK_FUNCTION(name, ...)                                        \
  WALK_INLINE int name##_body(__VA_ARGS__);                             \
  __noinline int bpf_##name(__u32 slot WORDS_FOR(__u64, __VA_ARGS__)) { \
    struct walk* w = walk_in(slot);                                     \
    return w ? name##_body(w WORDS_FOR(, __VA_ARGS__)) : 0;             \
  }                                                                     \
  WALK_INLINE int name(struct walk* w WORDS_FOR(__u64, __VA_ARGS__)) {  \
    return bpf_##name(w->slot WORDS_FOR(, __VA_ARGS__));                \
  }                                                                     \
  WALK_INLINE int name##_body(__VA_ARGS__)
#define WORDS_FOR(type, ...) \
  SIXTH_OF(__VA_ARGS__, WORDS_4, WORDS_3, WORDS_2, WORDS_1, WORDS_0, )(type)
#define SIXTH_OF(a, b, c, d, e, sixth, ...) sixth
#define WORDS_0(type)
#define WORDS_1(type) , type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d

// Null where perf copies the stacks, so that the verifier need not accept the walker.
WALK_INLINE struct walk* walk_in(__u32 slot);

WALK_INLINE int read_user(struct walk* w, void* out, __u32 size, __u64 address) {
  (void)w;
  return bpf_probe_read_user(out, size, (const void*)address) != 0;
}

#define read_stack_piece read_user

#else

#define WALK_FUNCTION(name, ...) static int name(__VA_ARGS__)

// Non-zero on failure. The file that includes the unwinder defines them.
static int read_user(struct walk* w, void* out, __u32 size, __u64 address);
static int read_stack_piece(struct walk* w, void* out, __u32 size, __u64 address);

#endif

#define PAGE_BYTES 4096

// Sets w->rule for the instruction at `pc`, or returns why there is none. Each build defines it.
WALK_INLINE int find_rule(struct walk* w, __u64 pc);

// An unsigned number of `size` bytes, or 0 if it can't be read.
WALK_INLINE __u64 user_number(struct walk* w, __u64 address, __u32 size) {
  w->word = 0;
  return read_user(w, &w->word, size, address) ? 0 : w->word;
}

WALK_INLINE __u64 user_word(struct walk* w, __u64 address) { return user_number(w, address, 8); }

// Moves the window to `address`. It ends with the page, since the next one may be unmapped.
WALK_FUNCTION(fill_window, struct walk* w, __u64 address) {
  // A little below as well: frames are read from their return address downwards.
  const __u64 page = address & ~(__u64)(PAGE_BYTES - 1);
  const __u64 start = address - page < 128 ? page : address - 128;
  __u64 size = page + PAGE_BYTES - start;
  KEEP_BOUND(size);
  if (size > STACK_WINDOW) size = STACK_WINDOW;
  w->window_size = 0;
  if (read_stack_piece(w, w->window, size, start)) return 1;
  w->window_start = start;
  w->window_size = size;
  return 0;
}

// Reads one aligned word of the stack, or of a frozen stack. Non-zero on failure.
WALK_INLINE int read_stack(struct walk* w, __u64 address, __u64* out) {
  if (address & 7) return 1;
  if (address - w->window_start >= w->window_size && fill_window(w, address)) return 1;
  __u64 index = (address - w->window_start) / 8;
  KEEP_BOUND(index);
  *out = w->window[index & (STACK_WINDOW / 8 - 1)];
  return 0;
}

// Adds a frame, or ends the walk at the depth limit. Non-zero when it ended.
WALK_INLINE int emit_frame(struct walk* w, __u32 kind, __u32 flags, __u64 address, __u64 detail) {
  __u64 index = w->depth;
  if (index >= w->max_depth) {
    w->at.stop = STOP_TOO_DEEP;
    return 1;
  }
  KEEP_BOUND(index);
  struct raw_frame frame;
  frame.address = address;
  frame.kind = kind;
  frame.flags = flags;
  frame.detail = detail;
  w->frames[index & (MAX_FRAMES - 1)] = frame;
  w->depth++;
  w->java_frames += kind == FRAME_INTERPRETED || kind == FRAME_COMPILED;
  return 0;
}
