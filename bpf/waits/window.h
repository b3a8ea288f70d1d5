// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A thread's short waits are laid end to end and cut into windows. One wait of each is picked, in
// proportion to its length, and stands for the window's exact sum. So shares are unbiased and each
// thread's total is right, however few stacks are walked.
//
// The thread may end at any time, so a later wait can replace the pick, as in reservoir sampling.
// That takes a few more walks, which a thread is spared once one window is little of its past.
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/waits/abi.h"

#define RANDOM_BITS 16

struct wait_window {
  __u64 before;  // The sum of all earlier ones.
  __u64 sum;
  __u64 size;       // It is full at this sum. 0 until it is opened.
  __u64 first_run;  // The first pick lies anywhere in this much.
  __u64 next_pick;  // The wait that takes the sum past this.
  __u64 file;       // wait_control::file, and what had gone by when that began.
  __u64 before_file;
};

static __always_inline __u64 random_bits(void) {
  return bpf_get_prandom_u32() >> (32 - RANDOM_BITS);
}

// Whether add_to_window() will pick a wait of that length next.
static __always_inline int will_pick(const struct wait_control* control, struct wait_window* window,
                                     __u64 length) {
  if (window->file != control->file) {  // The recorder has listed its sum.
    const __u64 total = window->before + window->sum;
    window->size = window->sum = 0;
    window->before_file = window->before = total;
    window->file = control->file;
  }
  if (window->size == 0) {
    const __u64 size = control->window;
    __u64 run = (window->before - window->before_file) / 8;
    if (run < size / 64) run = size / 64;
    if (run > size) run = size;
    window->size = size;
    window->first_run = run;
    window->next_pick = run * random_bits() >> RANDOM_BITS;
  }
  return window->sum + length > window->next_pick;
}

// True if this wait is picked.
static __always_inline int add_to_window(const struct wait_control* control,
                                         struct wait_window* window, __u64 length) {
  const int is_picked = will_pick(control, window, length);
  window->sum += length;
  if (!is_picked) return 0;
  // A pick from the first x survives until y with a chance of x / y.
  const __u64 seen = window->sum > window->first_run ? window->sum : window->first_run;
  window->next_pick = (seen << RANDOM_BITS) / (random_bits() + 1);
  return 1;
}
