// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The records of `rss`. detail[0] is an address, and the low bits of detail[1] are an rss_kind.
#pragma once

#include <linux/types.h>

#define RSS_REGION_SHIFT 21  // A huge page.
#define RSS_KIND_MASK 7

enum rss_kind {
  RSS_PICKED_PAGE,   // A fault on one of the pages that are always sampled.
  RSS_REGION,        // Any other that is the first in its region for a while.
  RSS_POPULATED,     // By a system call, with no fault. The weight is the length.
  RSS_MOVED,         // Likewise, from the address in the rest of detail[1].
  RSS_FREED,         // Likewise, for a large range.
  RSS_THREAD_START,  // The address is in its stack.
};

struct rss_config {
  __u32 event;
  __u32 own_pid;
  __u32 page_shift;
  __u32 highest_pick;  // Of a page's hash.
};
