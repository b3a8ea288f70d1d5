// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A Java thread's name and what it waits for, and the ways to them from its JavaThread.
#pragma once

#include <linux/types.h>

#define MAX_NAME_CHARACTERS 256

struct thread_name_layout {
  __u64 heap_base;   // Of compressed references.
  __u64 class_mask;  // Under it, the word at `class_word` in a String is `string_class`.
  __u64 string_class;
  __u64 bad_colors;      // Where ZGC keeps the bits that mark a reference as out of date, or 0.
  __u32 thread_object;   // In a JavaThread. 0 if the layout is unknown.
  __u32 running_object;  // Likewise: the virtual thread that is mounted, or else that one.
  __u32 pending_monitor;
  __u32 name;  // These four are in a java.lang.Thread.
  __u32 java_thread;
  __u32 id;
  __u32 park_blocker;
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
  __u64 virtual_id;  // Java's id, if it is a virtual thread's name.
};

// The monitor that a thread is entering, or else the object that it is parked on.
struct awaited {
  __u64 address;     // Or 0. An object's changes when it is moved.
  __u64 class_word;  // Under thread_name_layout::class_mask. 0 for a monitor.
};

struct thread_name {
  struct thread_name_header header;
  __u8 text[2 * MAX_NAME_CHARACTERS];
};
