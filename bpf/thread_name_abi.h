// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A Java thread's name, and the way to it from its JavaThread.
#pragma once

#include <linux/types.h>

#define MAX_NAME_CHARACTERS 256

struct thread_name_layout {
  __u64 heap_base;   // Of compressed references.
  __u64 class_mask;  // Under it, the word at `class_word` in a String is `string_class`.
  __u64 string_class;
  __u64 bad_colors;     // Where ZGC keeps the bits that mark a reference as out of date, or 0.
  __u32 thread_object;  // In a JavaThread. 0 if the layout is unknown.
  __u32 name;           // These two are in a java.lang.Thread.
  __u32 java_thread;
  __u32 class_word;  // These three are in a String. JDK 8's has no coder.
  __u32 value;
  __u32 coder;
  __u32 array_length;
  __u32 array_data;
  __u16 object_is_in_handle;
  __u16 compressed;
  __u16 shift;
  __u16 colored_low_bits;  // Generational ZGC.
};

struct thread_name_header {
  __u16 size;         // In bytes.
  __u8 is_wide;       // UTF-16, and not Latin-1.
  __u8 may_be_stale;  // ZGC may have moved the name, and put any other string in its place.
  __u32 is_known;
};

struct thread_name {
  struct thread_name_header header;
  __u8 text[2 * MAX_NAME_CHARACTERS];
};
