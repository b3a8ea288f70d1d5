// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The kernel side's way from an address to its unwind rule.
#pragma once

#include "bpf/maps.h"
#include "bpf/unwind/primitives.h"

#define SEARCH_STEPS 16  // Enough for MAX_MAPPINGS, and for a row per byte of a chunk.
#define CACHED_RULES 512

// A search touches some twenty cache lines, and most return addresses were seen a moment ago.
struct rule_cache {
  struct cached_rule {
    __u64 pc;
    __u64 version;
    struct unwind_rule rule;
  } entries[CACHED_RULES];
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct rule_cache);
} rule_caches SEC(".maps");

static __always_inline __u32 cell_at(__u32 index) {
  const struct table_page* page = element_at(&table_pages, index / CELLS_PER_PAGE);
  return page ? page->cells[index % CELLS_PER_PAGE] : 0;
}

// All ones, or zero. Clang would make a branch of it if it saw either end.
static __always_inline __u64 unless_negative(__u64 difference) {
  KEEP_BOUND(difference);
  __u64 sign = (__s64)difference >> 63;
  KEEP_BOUND(sign);
  return ~sign;
}

// Both searches run a fixed number of steps with no branch on what they read, so the verifier has
// one path to check. Each gives the last entry that starts at or before its key. The counters
// have 64 bits, since Linux 6.1 can lose track of a narrower one that is spilled to the stack.
__noinline int search_mappings(__u32 first, __u32 count, __u64 pc) {
  for (__u64 i = 0; i < SEARCH_STEPS && count > 1; i++) {
    KEEP_BOUND(i);
    const __u32 half = count / 2;
    const struct code_mapping* mapping = element_at(&mappings, first + half);
    if (!mapping) break;
    first += half & unless_negative(pc - mapping->start);
    count -= half;
  }
  return (int)first;
}

__noinline int search_rows(__u32 first, __u32 count, __u32 offset) {
  for (__u64 i = 0; i < SEARCH_STEPS && count > 1; i++) {
    KEEP_BOUND(i);
    const __u32 half = count / 2;
    const struct table_page* page = element_at(&table_pages, (first + half) / CELLS_PER_PAGE);
    if (!page) break;
    const __u64 start = page->cells[(first + half) % CELLS_PER_PAGE] >> 16;
    first += half & unless_negative(offset - start);
    count -= half;
  }
  return (int)first;
}

static __always_inline int search_tables(struct walk* w, __u64 pc) {
  const struct code_mapping* mapping =
      element_at(&mappings, search_mappings(w->first_mapping, w->mappings, pc));
  if (!mapping || pc < mapping->start || pc >= mapping->end) return STOP_NEEDS_TABLE;
  const __u32 directory = mapping->directory;
  if (directory == DIRECTORY_MISSING) return STOP_NEEDS_TABLE;
  if (directory == DIRECTORY_UNWALKED_JAVA) return STOP_JAVA_OFF;
  if (directory == DIRECTORY_UNREADABLE_FILE) return STOP_NO_TABLE;
  const __u64 offset = pc - mapping->start + mapping->file_offset;
  if (directory == DIRECTORY_FRAME_POINTERS || directory == DIRECTORY_TRAMPOLINES) {
    w->rule.cfa = CFA_NO_TABLE;
    w->rule.flags = directory == DIRECTORY_TRAMPOLINES ? RULE_TRAMPOLINE : 0;
    return STOP_NONE;
  }
  if (offset >> CHUNK_SHIFT >= mapping->chunks) return STOP_NO_TABLE;
  const __u32 rows = cell_at(directory + (offset >> CHUNK_SHIFT));
  if (rows == 0) return STOP_NEEDS_TABLE;
  const __u32 row = cell_at(search_rows(rows + 1, cell_at(rows), offset % CHUNK_BYTES));
  const struct unwind_rule* rule = element_at(&rules, row & 0xffff);
  if (!rule) return STOP_UNSUPPORTED_RULE;
  w->rule = *rule;
  return STOP_NONE;
}

WALK_FUNCTION(find_rule, struct walk* w, __u64 pc) {
  if (w->mappings == 0) return STOP_NEEDS_TABLE;
  struct rule_cache* cache = element_at(&rule_caches, w->slot);
  if (!cache) return STOP_NEEDS_TABLE;
  struct cached_rule* cached = &cache->entries[(pc ^ pc >> 9) % CACHED_RULES];
  if (cached->pc == pc && cached->version == w->tables_version) {
    w->rule = cached->rule;
    return STOP_NONE;
  }
  const int stop = search_tables(w, pc);
  if (stop) return stop;
  cached->pc = pc;
  cached->version = w->tables_version;
  cached->rule = w->rule;
  return STOP_NONE;
}
