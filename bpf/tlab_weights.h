// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// How many bytes an object stands for, of those that JDK 8 reports because they did not fit into
// the thread's TLAB.
//
// The first that does not fit had a chance in proportion to its size, and stands for the TLAB. Such
// weights are scaled to what the thread has really allocated. If it goes outside, the TLAB's tail
// is then filled by smaller objects, and the first of those that does not fit stands for the tail.
//
// Nothing ends a thread's last TLAB, which for a short-lived one is all that it has. So the first
// of its TLABs that ends at a random place also stands for what the last will hold on average.
#pragma once

#include "bpf/agent_probe_abi.h"
#include "bpf/task.h"

#define MAX_TLAB_THREADS 16384
#define TLABS_REMEMBERED 32
#define TLAB_RESERVE 1024              // At most this much at a TLAB's end is never used.
#define HEAP_PART_ALIGNMENT 65536      // Of G1's regions, and of other collectors' spaces.
#define LARGEST_TLAB_GAP (1ULL << 36)  // More is nonsense, and would make products wrap.

struct tlab_tally {
  __u64 allocated;       // At the last report.
  __u64 room;            // Likewise.
  __u64 in_tail;         // The last report was of an object outside.
  __u64 tail_bytes;      // Which nothing stands for yet.
  __u64 most_room;       // If the agent chose this TLAB's size at random, what it might have had.
  __u64 ends_at_random;  // The size was not cut to what the heap had left.
  __u64 has_advance;     // The last TLAB is stood for.
  __u64 tlabs;
  __u64 usual_tlabs;  // Above 0 if one of the last few had the size that the JVM wants.
  __u64 unseen;       // Bytes between recent reports,
  __u64 expected;     // and what their chances say that those were.
};
RECENT_VALUES(tlab_tallies, struct task_key, struct tlab_tally, MAX_TLAB_THREADS);

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_TLAB_PROBES);
  __type(key, struct probed_address);
  __type(value, struct tlab_probe);
} tlab_probes SEC(".maps");

static __always_inline __u64 thread_word(__u64 thread, __u64 offset) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (void*)(thread + offset));
  return word;
}

static __always_inline __u64 scale_to_unseen(struct tlab_tally* tally, __u64 bytes) {
  if (bytes == 0) return 0;
  tally->expected += bytes;
  const __u64 scaled = ((tally->unseen << 12) / tally->expected * bytes) >> 12;
  if (tally->expected <= 4 * TLABS_REMEMBERED * bytes) {  // A light one does not count as a TLAB.
    tally->unseen -= tally->unseen / TLABS_REMEMBERED;
    tally->expected -= tally->expected / TLABS_REMEMBERED;
  }
  return scaled;
}

// The weight of the TLAB that ends `gap` bytes in, with the advance for the last. Sizes are uniform
// up to `most`. So a thread that makes few bytes gets here by a chance of bytes / most, and one
// that makes many leaves about a third of `most` behind. With t = gap / most, the weight that is
// right for all between is most * (2 + t - exp(t)), and this is the start of its series.
static __always_inline __u64 with_advance(__u64 gap, __u64 most) {
  const __u64 square = gap * gap / most;
  return most - square / 2 - square * gap / (6 * most);
}

// What an object stands for beside itself, `gap` bytes after the last report.
static __always_inline __u64 bytes_of_others(struct tlab_tally* tally, __u64 size, __u64 gap) {
  // If it would have fitted, a collection took the TLAB, and its size did not help it to be seen.
  if (gap + size + TLAB_RESERVE < tally->room) {
    tally->unseen += gap;
    return scale_to_unseen(tally, size);
  }
  if (tally->in_tail) {
    const __u64 tail = tally->tail_bytes + gap;
    tally->tail_bytes = size <= tail ? 0 : tail;
    return size <= tail ? tail : 0;
  }
  if (tally->ends_at_random && !tally->has_advance && gap < tally->most_room) {
    tally->has_advance = 1;
    const __u64 weight = with_advance(gap, tally->most_room);
    return weight > size ? weight - size : 0;
  }
  // The chance of the advance already stands for a first one that the heap has cut short.
  if (tally->tlabs == 1 && tally->most_room && !tally->ends_at_random) return 0;
  tally->unseen += gap;
  const __u64 span = tally->most_room > gap ? tally->most_room - gap : tally->room;
  return scale_to_unseen(tally, span > size ? span - size : 0);
}

static __always_inline void begin_tlab(struct tlab_tally* tally, __u64 start, __u64 tlab,
                                       __u64 desired, __u64 first_object) {
  tally->unseen += tally->tail_bytes;
  tally->tail_bytes = 0;
  tally->room = tlab - first_object;
  tally->most_room = 0;
  tally->ends_at_random = 0;
  ++tally->tlabs;
  // G1 begins a region with a tiny one, of a fixed size.
  const int is_fixed = start % HEAP_PART_ALIGNMENT == 0 && tlab <= desired / 32;
  if (tlab > desired) {
    tally->usual_tlabs = 4;
  } else if (tally->usual_tlabs > 0) {
    --tally->usual_tlabs;
  } else if (!is_fixed) {
    tally->most_room = desired - first_object;
    tally->ends_at_random = tlab < desired && (start + tlab) % HEAP_PART_ALIGNMENT != 0;
  }
}

// `new_tlab` is the size of the TLAB that the object begins, or 0 if it lies outside.
static __always_inline __u64 weigh_object(const struct tlab_probe* fields, __u64 thread, __u64 size,
                                          __u64 new_tlab) {
  const struct task_key key = key_of(current_task());
  struct tlab_tally* tally = value_or_new(&tlab_tallies, &key, &(struct tlab_tally){0});
  if (!tally) return size;
  const __u64 top = thread_word(thread, fields->tlab_top);
  const __u64 allocated = thread_word(thread, fields->allocated_bytes) +
                          (new_tlab ? size : top - thread_word(thread, fields->tlab_start));
  const __u64 gap = tally->allocated ? allocated - tally->allocated - size : 0;
  const __u64 weight = size + bytes_of_others(tally, size, gap < LARGEST_TLAB_GAP ? gap : 0);
  tally->allocated = allocated;
  tally->in_tail = !new_tlab;
  if (new_tlab) {
    begin_tlab(tally, thread_word(thread, fields->tlab_start), new_tlab,
               8 * thread_word(thread, fields->desired_words), size);
  } else {
    tally->room = thread_word(thread, fields->tlab_end) - top;
  }
  return weight;
}

// Not inlined, since the walk needs nearly all of the caller's stack.
static __noinline __u64 weigh_tlab_object(const struct saved_registers* call, __u32 pid) {
  const struct probed_address address = {pid, call->ip};
  const struct tlab_probe* probe = bpf_map_lookup_elem(&tlab_probes, &address);
  if (!probe) return 0;
  __u64 second = ARGUMENT_2(call), third = ARGUMENT_3(call), fourth = ARGUMENT_4(call),
        fifth = ARGUMENT_5(call);
  KEEP_BOUND(second);  // The verifier wants each read of the context at a fixed offset.
  KEEP_BOUND(third);
  KEEP_BOUND(fourth);
  KEEP_BOUND(fifth);
  if (probe->place == AT_TLAB_BYTES) return second;
  const int is_new = probe->place == AT_NEW_TLAB;
  return weigh_object(probe, is_new ? fifth : fourth, is_new ? fourth : third, is_new ? third : 0);
}
