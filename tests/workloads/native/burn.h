#pragma once

#include <stdint.h>

// A function that keeps its name and its frame, whatever the optimiser thinks.
#ifdef __clang__
#define KEEP_FRAME __attribute__((noinline))
#else
#define KEEP_FRAME __attribute__((noipa))
#endif

// A macro, so that not even debug information shows a frame above the caller's.
#define BURN(rounds)                                    \
  for (uint64_t burnt = 0; burnt < (rounds); ++burnt) { \
    __asm__ volatile("" ::: "memory");                  \
  }
