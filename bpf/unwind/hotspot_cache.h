// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Remembers return addresses in compiled methods from sample to sample.
#pragma once

#include "bpf/unwind/hotspot_memory.h"

#define REMEMBERED_FRAMES_PER_STEP 16
#define SITE_CACHE_BITS 15  // javac has about 20,000 sampled call sites.
// After those come copies by place on the stack. A thread's last stack lies there in order, so the
// part that it still has is checked with no wait for memory.
#define SITES_BY_STACK 4096
#define CACHED_SITES ((1 << SITE_CACHE_BITS) + SITES_BY_STACK)

// All CPUs share the cache with no lock: the seal doesn't fit an entry that is half written.
struct cached_site {
  __u64 place;  // pc - blob << 32 | offset
  __u64 frame;  // compile id << 32 | frame size
  __u64 seal;
  __u64 checked;  // The seal, plus the count of compilations when the blob was last seen alive.
};

#ifdef __bpf__

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, CACHED_SITES);
  __type(key, __u32);
  __type(value, struct cached_site);
} java_sites SEC(".maps");

WALK_INLINE struct cached_site* cached_site_at(struct walk* w, __u32 index) {
  (void)w;
  return bpf_map_lookup_elem(&java_sites, &index);
}

#else

// Null if this walk has no cache. The file that includes the unwinder defines it.
static struct cached_site* cached_site_at(struct walk* w, __u32 index);

#endif

WALK_INLINE __u64 site_key(const struct walk* w, __u64 pc) {
  return mix_into(mix_into(0, w->process_key), pc);
}

WALK_INLINE struct cached_site* site_entry(struct walk* w, __u64 key) {
  return cached_site_at(w, key >> (64 - SITE_CACHE_BITS));
}

WALK_INLINE struct cached_site* stack_entry(struct walk* w, __u64 sp) {
  const __u64 place = (sp >> 4) + (sp >> 20) * 0x9e5;  // Threads' stacks are aligned alike.
  return cached_site_at(w, (1 << SITE_CACHE_BITS) + place % SITES_BY_STACK);
}

WALK_INLINE __u64 seal_of(__u64 key, __u64 place, __u64 frame) {
  return mix_into(mix_into(key, place), frame);
}

// Whether the remembered w->java.site still holds. A freed blob keeps its compile id while its
// tail is given to another, so the block must be in use too.
WALK_INLINE int site_is_alive(struct walk* w) {
  const __u64 blob = w->java.site.blob;
  const __u64 identity = blob ^ (__u64)w->java.site.compile_id << 40;
  __u64 index = blob >> 7;
  KEEP_BOUND(index);
  __u64* checked = &w->java.checked_blobs[index & (HOTSPOT_CHECKED_BLOBS - 1)];
  if (*checked == identity) return 1;
  const struct hotspot_blob_fields* fields = &w->jvm.blob;
  if (!read_header(w, blob - fields->blob, fields->compile_id + 4)) return 0;
  if ((__u32)header_word(w, fields->compile_id) != w->java.site.compile_id) return 0;
  *checked = identity;
  return 1;
}

// Fills w->java.site with what is still true of `pc`. A return address on a live stack can lead to
// another method than before only if one was compiled into that place, so while the JVM compiles
// nothing, the blob need not be read again.
WALK_INLINE int recall_site(struct walk* w, __u64 pc) {
  const __u64 key = site_key(w, pc);
  volatile struct cached_site* entry = site_entry(w, key);
  if (!entry) return 0;
  const __u64 place = entry->place;
  const __u64 frame = entry->frame;
  const __u64 seal = seal_of(key, place, frame);
  if (entry->seal != seal) return 0;
  w->java.site.blob = pc - (place >> 32);
  w->java.site.offset = place;
  w->java.site.compile_id = frame >> 32;
  w->java.site.frame_size = frame;
  if (w->java.compiles && entry->checked == seal + w->java.compiles) return 1;
  if (!site_is_alive(w)) return 0;
  entry->checked = seal + w->java.compiles;
  return 1;
}

WALK_INLINE void remember_site(struct walk* w, __u64 pc) {
  const struct hotspot_site* site = &w->java.site;
  const __u64 key = site_key(w, pc);
  struct cached_site* entry = site_entry(w, key);
  if (!entry) return;
  const __u64 place = (pc - site->blob) << 32 | site->offset;
  const __u64 frame = (__u64)site->compile_id << 32 | site->frame_size;
  entry->place = place;
  entry->frame = frame;
  entry->seal = seal_of(key, place, frame);
}

// Steps over the frames that need no read: remembered, checked since the JVM last compiled, and in
// the window. That is most of a warm stack, and a call costs more than such a frame.
// True if it took as many as it may.
WALK_INLINE int step_cached_frames(struct walk* w, int by_stack) {
  for (__u64 i = 0; i < REMEMBERED_FRAMES_PER_STEP; i++) {
    KEEP_BOUND(i);
    const __u64 pc = w->at.regs.pc;
    const __u64 key = site_key(w, pc);
    volatile struct cached_site* copy = stack_entry(w, w->at.regs.sp);
    volatile struct cached_site* entry = by_stack ? copy : site_entry(w, key);
    if (!entry || !copy) return 0;
    const __u64 place = entry->place;
    const __u64 frame = entry->frame;
    const __u64 seal = seal_of(key, place, frame);
    if ((entry->seal ^ seal) | (entry->checked ^ (seal + w->java.compiles))) return 0;
    if (!by_stack) {
      copy->place = place;
      copy->frame = frame;
      copy->seal = seal;
      copy->checked = seal + w->java.compiles;
    }

    const __u64 end = w->at.regs.sp + (__u32)frame;
    __u64 link = end - 16 - w->window_start;
    if ((link & 7) || link >= w->window_size || link + 16 > w->window_size) return 0;
    const __u64 detail = frame >> 32 << 32 | (__u32)place;
    if (emit_frame(w, FRAME_COMPILED, 0, pc - (place >> 32), detail)) return 0;
    link /= 8;
    KEEP_BOUND(link);
    const __u64 last = STACK_WINDOW / 8 - 1;
    move_to(w, w->window[(link + 1) & last], end, w->window[link & last]);
  }
  return 1;
}

WALK_FUNCTION(step_frames_by_stack, struct walk* w) { return step_cached_frames(w, 1); }

WALK_FUNCTION(step_remembered_frames, struct walk* w) {
  if (!w->java.compiles || w->at.java.unpacking_pc) return 0;
  return step_frames_by_stack(w) || (w->at.stop == STOP_NONE && step_cached_frames(w, 0));
}
