// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: the state of a thread as it would be a little further along its code. See arm64_ahead.h.
#pragma once

#include <linux/types.h>

#define PATH_CODE_WORDS 64

struct arm64_path {
  __u64 pc;
  __u64 x[32];  // By DWARF number.
  __u64 known;  // A bit for each of them.
  __u64 begin;  // A jump out of this code leaves the function.
  __u64 size;
  __u64 link;           // Where the frame pointer and return address were last saved or loaded.
  __u64 target;         // Of the return or jump that ended the path, or 0 if it is not known.
  __u64 highest_sp;     // So far.
  __u64 spilled_at[2];  // Where the path has last stored x29 and x30,
  __u64 spilled[2];     // and their values, or 0 if those were unknown.
  __u64 steps;
  __u64 loops;
  __u64 code_start;
  __u64 code_size;
  __u32 code[PATH_CODE_WORDS];
};
