// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// With -X perf, CPython calls the interpreter through a copy of a few instructions for each
// function. Until 3.13 they keep no frame pointer.
#pragma once

#include "bpf/unwind/primitives.h"

// As little-endian numbers.
#define BARE_TRAMPOLINE 0x8348d1ff08ec8348ULL    // sub $8,%rsp; call *%rcx; add $8,%rsp; ret
#define FRAMED_TRAMPOLINE 0xc35dd1ffe5894855ULL  // push %rbp; mov %rsp,%rbp; call *%rcx; pop; ret
#define TRAMPOLINE_RETURN 6                      // Where the call of either returns to.

// If one begins `offset` bytes before the pc, gives the words of its frame there. -1 if the code
// can't be read.
WALK_FUNCTION(trampoline_words, struct walk* w, __u64 offset) {
  __u64 code = 0;
  if (read_user(w, &code, sizeof(code), w->at.regs.pc - offset)) return -1;
  if (code != BARE_TRAMPOLINE && code != FRAMED_TRAMPOLINE) return 0;
  w->python.trampoline_has_fp = code == FRAMED_TRAMPOLINE;
  return offset - 1 < TRAMPOLINE_RETURN ? 2 : 1;
}

WALK_FUNCTION(find_trampoline, struct walk* w) {
  int words = trampoline_words(w, TRAMPOLINE_RETURN);
  if (!w->at.interrupted) return words;
  if (words <= 0) words = trampoline_words(w, 4);
  if (words <= 0) words = trampoline_words(w, 1);
  if (words <= 0) words = trampoline_words(w, 7);
  if (words <= 0) words = trampoline_words(w, 10);
  if (words <= 0) words = trampoline_words(w, -4);  // An endbr64 may come first.
  return words > 0 ? words : trampoline_words(w, 0);
}
