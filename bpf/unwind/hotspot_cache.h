// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Remembers return addresses in compiled methods from sample to sample. The host has no cache.
#pragma once

#include "bpf/unwind/primitives.h"

#ifdef __bpf__

#define SITE_CACHE_BITS 15  // javac has about 20,000 sampled call sites.

// All CPUs share the cache with no lock: the seal doesn't fit an entry that is half written.
struct cached_site {
  __u64 place;  // pc - blob << 32 | offset
  __u64 frame;  // compile id << 32 | frame size
  __u64 seal;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1 << SITE_CACHE_BITS);
  __type(key, __u32);
  __type(value, struct cached_site);
} java_sites SEC(".maps");

WALK_INLINE __u64 mix_into(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}

WALK_INLINE __u64 site_key(const struct walk* w, __u64 pc) {
  return mix_into(mix_into(0, w->process_key), pc);
}

WALK_INLINE struct cached_site* site_entry(__u64 key) {
  const __u32 index = key >> (64 - SITE_CACHE_BITS);
  return bpf_map_lookup_elem(&java_sites, &index);
}

// Fills w->java.site with what was once true of `pc`.
WALK_INLINE int recall_site(struct walk* w, __u64 pc) {
  const __u64 key = site_key(w, pc);
  const volatile struct cached_site* entry = site_entry(key);
  if (!entry) return 0;
  const __u64 place = entry->place;
  const __u64 frame = entry->frame;
  if (entry->seal != mix_into(mix_into(key, place), frame)) return 0;
  w->java.site.blob = pc - (place >> 32);
  w->java.site.offset = place;
  w->java.site.compile_id = frame >> 32;
  w->java.site.frame_size = frame;
  return 1;
}

WALK_INLINE void remember_site(struct walk* w, __u64 pc) {
  const struct hotspot_site* site = &w->java.site;
  const __u64 key = site_key(w, pc);
  struct cached_site* entry = site_entry(key);
  if (!entry) return;
  const __u64 place = (pc - site->blob) << 32 | site->offset;
  const __u64 frame = (__u64)site->compile_id << 32 | site->frame_size;
  entry->place = place;
  entry->frame = frame;
  entry->seal = mix_into(mix_into(key, place), frame);
}

#else

WALK_INLINE int recall_site(struct walk* /*w*/, __u64 /*pc*/) { return 0; }
WALK_INLINE void remember_site(struct walk* /*w*/, __u64 /*pc*/) {}

#endif
