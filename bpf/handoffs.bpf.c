// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Tells of every handoff, with no stack. The last thread to wake a waiter is only the last holder
// of its lock: the others show in the wake-ups of the lock's other waiters.

#include "bpf/capture.h"
#include "bpf/handoffs_abi.h"
#include "bpf/waking.h"

#define WALK_SPACING_NS 1000000  // On each CPU, however many locks there are.
#define QUICK_TURN_NS 50000

// The id + 1 of the event that gets stacks of releases, or 0.
const volatile __u32 stack_event SEC(".rodata.handoffs");
SHARED_ARRAY(handoff_controls, struct handoff_control, 1);

// Not the samples' ring, so that a hot lock costs none of them.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, HANDOFF_RING_BYTES);
} handoff_ring SEC(".maps");

// The recorder adds each class that it hears of.
RECENT_VALUES(blocker_roles, struct blocker_class, __u32, 1 << 12);
RECENT_VALUES(busy_since_by_thread, __u32, __u64, 1 << 13);
RECENT_VALUES(last_release_by_lock, __u64, __u64, 1 << 12);

struct handoff_draft {
  struct handoff record;
  struct capture_request request;
  __u64 next_walk;
  struct {
    __u64 thread, time;
  } for_no_lock[64];  // The latest wake-ups of that kind, by thread.
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct handoff_draft);
} handoff_drafts SEC(".maps");

static __always_inline int is_wanted(const struct handoff_control* control,
                                     struct task_struct* sleeper, const struct handoff* record) {
  if (!record->awaited.class_word) return control->wants_locks;
  const struct blocker_class key = {record->process_key, record->awaited.class_word};
  const __u32* role = bpf_map_lookup_elem(&blocker_roles, &key);
  if (!role || *role == BLOCKER_FUTURE) return !role || control->wants_futures;
  if (*role == BLOCKER_LOCK) return control->wants_locks;
  if (!control->wants_futures) return 0;
  const __u32 thread = sleeper->pid;
  const __u64 zero = 0;
  __u64* busy_since = value_or_new(&busy_since_by_thread, &thread, &zero);
  if (busy_since) *busy_since = bpf_ktime_get_ns();
  return 0;
}

// In proportion to how long the lock was held.
static __always_inline int is_picked(const struct handoff_control* control,
                                     struct handoff_draft* draft) {
  const __u64 lock = draft->record.awaited.address, now = draft->record.time, zero = 0;
  __u64* last = value_or_new(&last_release_by_lock, &lock, &zero);
  if (!last) return 0;
  const __u64 held = now - *last;
  *last = now;
  if (now < draft->next_walk || held < (control->walk_every * bpf_get_prandom_u32() >> 32))
    return 0;
  draft->next_walk = now + WALK_SPACING_NS;
  return 1;
}

SEC("tp_btf/sched_waking")
int on_handoff(__u64* arguments) {
  struct task_struct* sleeper = (struct task_struct*)arguments[0];
  struct task_struct* task = current_task();
  struct handoff_draft* draft = element_at(&handoff_drafts, 0);
  if (!draft || sleeper->tgid != READ(task, tgid)) return 0;
  // Reading the JVM costs several wake-ups. One that has just been woken for something else can't
  // have waited long for a lock, and nor can those behind it.
  const __u32 woken = sleeper->pid;
  const __u64 now = bpf_ktime_get_ns();
  typeof(draft->for_no_lock[0])* earlier = &draft->for_no_lock[woken % 64];
  if ((earlier->thread == woken && now - earlier->time < QUICK_TURN_NS) ||
      current_system_call(task, arguments) != __NR_futex)
    return 0;
  const int level = admit(task);
  const struct process_entry* jvm = level < 0 ? NULL : find_jvm(task, level);
  struct handoff_control* control = element_at(&handoff_controls, 0);
  if (!jvm || !control) return 0;
  struct handoff* record = &draft->record;
  record->process_key = jvm->process_key;
  read_awaited(NULL, &jvm->thread_names, java_thread_of(sleeper, jvm), &record->awaited);
  if (!record->awaited.address || !is_wanted(control, sleeper, record)) {
    if (!control->wants_futures) *earlier = (typeof(*earlier)){woken, now};
    return 0;
  }

  record->time = bpf_ktime_get_ns();
  record->virtual_id = 0;
  if (jvm->thread_names.running_object != jvm->thread_names.thread_object) {
    running_thread_object(NULL, &jvm->thread_names, java_thread_of(task, jvm), &record->virtual_id);
  }
  const __u32 thread = READ(task, pid), inner_level = READ(task, thread_pid, level);
  const __u64* busy_since =
      control->wants_futures ? bpf_map_lookup_elem(&busy_since_by_thread, &thread) : NULL;
  record->busy_since = busy_since ? *busy_since : 0;
  record->tid = tid_at_level(task, level);
  record->inner_tid = tid_at_level(task, inner_level);
  record->sleeper = tid_at_level(sleeper, level);
  record->sleeper_inner_tid = tid_at_level(sleeper, inner_level);
  if (bpf_ringbuf_output(&handoff_ring, record, sizeof(*record), BPF_RB_NO_WAKEUP)) {
    control->last_loss = record->time;
  } else if (stack_event && is_picked(control, draft)) {
    draft->request = (struct capture_request){.time = record->time,
                                              .detail = {record->awaited.address, STACK_OF_RELEASE},
                                              .level = level,
                                              .event = stack_event - 1};
    capture(arguments, task, &draft->request);
  }
  return 0;
}
