// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What is kept of each thread's time, and how the waits that go on are listed.
#pragma once

#include "bpf/capture.h"
#include "bpf/waits/abi.h"
#include "bpf/waits/window.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___waits {
  unsigned int __state;
  int on_cpu;
  unsigned in_iowait : 1;
  unsigned long nvcsw;
  struct fs_struct* fs;
};
struct task_struct___before_5_14 {
  long state;
};
struct bpf_iter_meta {
  struct seq_file* seq;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};
#pragma clang attribute pop

#define MORE_OF(task) ((struct task_struct___waits*)(task))
#define PF_EXITING 4

const volatile struct wait_config settings SEC(".rodata.waits");
SHARED_ARRAY(wait_controls, struct wait_control, 1);

struct thread_wait {
  __u64 since;        // 0 while there is none. With the tid, it identifies the wait.
  __u64 woken;        // When it became runnable, or 0.
  __u64 last_waking;  // Which can come just before the thread is switched out.
  __u64 listed;       // `since`, if the recorder has been given this wait's registers.
  __u64 followed_since;
  __u64 running_since;
  __u64 ran;  // Before that.
  __u64 ran_when_reported;
  __u64 unwalked;
  __u64 file;  // For `io`, as are the next two.
  __u32 fd;
  __u32 switches;
  __u32 state;
  __u32 has_exited;
  struct wake_up wake_up;
  struct wait_window windows[WAIT_PARTS];
};

// The recorder creates the first of these where there are the helpers, and else sizes the second.
struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread_wait);
} thread_waits SEC(".maps");
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __type(key, struct task_key);
  __type(value, struct thread_wait);
} thread_wait_table SEC(".maps");

static __always_inline struct thread_wait* wait_of(struct task_struct* task) {
  if (config.has_task_helpers) return bpf_task_storage_get(&thread_waits, task, NULL, 0);
  const struct task_key thread = key_of(task);
  return bpf_map_lookup_elem(&thread_wait_table, &thread);
}

// The thread has been in `state` since `time`. If a hook and the iterator race, the first one's
// stands.
static __always_inline struct thread_wait* make_wait(struct task_struct* task, __u64 time,
                                                     __u32 state) {
  struct thread_wait first = {.since = state == WAIT_RUNNING ? 0 : time,
                              .woken = state == WAIT_RUNNABLE ? time : 0,
                              .followed_since = time,
                              .running_since = time,
                              .state = state};
  if (config.has_task_helpers) {
    return bpf_task_storage_get(&thread_waits, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
  }
  const struct task_key thread = key_of(task);
  struct thread_wait* wait = value_or_new(&thread_wait_table, &thread, &first);
  struct wait_control* control = element_at(&wait_controls, 0);
  if (!wait && control) control->unfollowed++;
  return wait;
}

static __always_inline __u32 scheduler_state_of(struct task_struct* task) {
  if (bpf_core_field_exists(MORE_OF(task)->__state)) return READ(MORE_OF(task), __state);
  return BPF_CORE_READ((struct task_struct___before_5_14*)task, state);
}

static __always_inline int is_on_cpu(struct task_struct* task) {
  return READ_BITFIELD(MORE_OF(task), on_cpu) != 0;
}

// Marks the part in `detail` if it needs the stack.
static __always_inline void account(const struct wait_control* control, struct thread_wait* wait,
                                    int is_listed, enum time_part part, __u64 length,
                                    union wait_detail* detail) {
  if (length == 0) return;
  const int is_long = length >= control->long_wait;
  if (is_long && !is_listed &&
      bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 8 * 7) {
    wait->unwalked += length;
    COUNT(ring_full);
  } else if (is_listed || is_long) {
    detail->is.long_parts |= 1 << part;
  } else if (add_to_window(control, &wait->windows[part], length)) {
    detail->is.picked_parts |= 1 << part;
  }
}

static __always_inline __u64 length_until(const struct wait_control* control, __u64 since,
                                          __u64 time) {
  if (time > control->end) time = control->end;
  if (since < control->begin) since = control->begin;
  return time > since ? time - since : 0;
}

static __always_inline void describe_other_task(struct sample_record* header,
                                                struct task_struct* task, __u32 level) {
  describe_task(header, task, level);
  bpf_probe_read_kernel(header->comm, sizeof(header->comm), task->comm);
  header->time = bpf_ktime_get_ns();
  header->epoch = NO_EPOCH;
  header->event = settings.event;
}

// A record with no stack. False if the thread has left the target.
static __always_inline int send_bare(struct task_struct* task, __u64 weight, __u64 since,
                                     __u64 detail, enum stop_reason stop) {
  const int level = admit(task);
  if (level < 0) return 0;
  struct sample_record* record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
  if (!record) {
    COUNT(ring_full);
    return 1;
  }
  __builtin_memset(record, 0, sizeof(*record));
  describe_other_task(record, task, level);
  record->weight = weight;
  record->detail[0] = since;
  record->detail[1] = detail;
  record->cpu = bpf_get_smp_processor_id();
  record->stop = stop;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 1;
}

static __always_inline int send_total(struct task_struct* task, const struct thread_wait* wait,
                                      enum wait_record_kind kind, enum time_part part,
                                      __u64 total) {
  union wait_detail detail = {.bits = 0};
  detail.is.kind = kind;
  detail.is.value = part;
  return send_bare(task, total, wait->followed_since, detail.bits, STOP_ROOT);
}

// Only once the thread has run again, so that the stack picked from the last wait is sent first.
static __always_inline void close_window_if_full(struct task_struct* task, struct thread_wait* wait,
                                                 enum time_part part) {
  struct wait_window* window = &wait->windows[part];
  if (window->sum == 0 || (window->sum < window->size && !wait->has_exited)) return;
  const __u64 total = window->before + window->sum;
  window->size = window->sum = 0;
  if (send_total(task, wait, WAIT_TOTAL, part, total)) window->before = total;
}

static __always_inline __u64 time_run(const struct wait_control* control,
                                      const struct thread_wait* wait, __u64 now) {
  if (control->report_every == 0) return 0;
  return wait->ran + (wait->since == 0 ? length_until(control, wait->running_since, now) : 0);
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread_wait* wait = wait_of(task);
  const struct wait_control* control = element_at(&wait_controls, 0);
  if (!wait || !control) return 0;
  wait->has_exited = 1;
  if (control->begin != NOT_YET) {
    close_window_if_full(task, wait, PART_BLOCKED);
    close_window_if_full(task, wait, PART_RUNNABLE);
    if (wait->unwalked) send_total(task, wait, WAIT_TOTAL, PART_UNWALKED, wait->unwalked);
    send_total(task, wait, WAIT_LAST_TOTAL, PART_RUNNING,
               time_run(control, wait, bpf_ktime_get_ns()));
  }
  const struct task_key thread = key_of(task);
  if (!config.has_task_helpers) bpf_map_delete_elem(&thread_wait_table, &thread);
  return 0;
}

static __always_inline void list_totals(struct bpf_iter__task* context, struct task_struct* task,
                                        __u32 level, const struct wait_control* control) {
  const struct thread_wait* wait = wait_of(task);
  if (!wait || wait->has_exited) return;
  struct listed_totals out = {.since = wait->followed_since,
                              .tid = tid_at_level(task, level),
                              .thread_start = task->start_time};
  for (int part = 0; part < WAIT_PARTS; part++) {
    // In this order, so that a window that closes meanwhile is not counted twice.
    out.total[part] = *(volatile __u64*)&wait->windows[part].before;
    out.total[part] += *(volatile __u64*)&wait->windows[part].sum;
  }
  out.total[PART_UNWALKED] = wait->unwalked;
  out.total[PART_RUNNING] = time_run(control, wait, control->now);
  bpf_seq_write(context->meta->seq, &out, sizeof(out));
}

struct listing {
  struct listed_wait wait;
  struct listed_stack stack;
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct listing);
} listings SEC(".maps");

// User memory can't be read here: it would be that of the recorder, which runs the iterator.
static __always_inline void describe_stack(struct listed_stack* out, struct task_struct* task,
                                           __u32 level) {
  struct sample_record* header = &out->header;
  __builtin_memset(header, 0, sizeof(*header));
  describe_other_task(header, task, level);
  const long bytes = bpf_get_task_stack(task, out->kernel_frames, sizeof(out->kernel_frames), 0);
  if (bytes > 0) header->kernel_depth = (__u64)bytes / 8;

  struct saved_registers regs;
  if (!read_user_registers(&regs, task)) {
    header->flags |= SAMPLE_KERNEL_ONLY;
    header->stop = STOP_ROOT;
    return;
  }
  if (!CAN_WALK_MODE(regs.mode)) header->stop = STOP_UNSUPPORTED_RULE;
  number_registers(out->gpr, &regs);
  header->user_ip = regs.ip;
  out->thread_pointer = THREAD_POINTER(task);
}

static __always_inline int is_due(const struct wait_control* control,
                                  const struct thread_wait* wait, __u64 since) {
  if (since == 0) return 0;
  const __u64 age = length_until(control, since, control->now);
  return wait->listed == since || (age > control->min_age && age >= settings.min);
}

static __always_inline void list_wait(struct bpf_iter__task* context, struct task_struct* task,
                                      __u32 level, struct thread_wait* wait, __u64 since,
                                      union wait_detail detail, __u16 payload_size) {
  struct listing* out = element_at(&listings, 0);
  if (!out) return;
  detail.is.kind = WAIT_LISTED;
  out->wait = (struct listed_wait){since, detail, tid_at_level(task, level), wait->listed != since};
  if (!out->wait.has_stack) {
    bpf_seq_write(context->meta->seq, &out->wait, sizeof(out->wait));
    return;
  }
  describe_stack(&out->stack, task, level);
  out->stack.header.payload_size = payload_size;
  // When the iterator's buffer is full, it comes back to this task.
  if (bpf_seq_write(context->meta->seq, out, sizeof(*out)) == 0) wait->listed = since;
}
