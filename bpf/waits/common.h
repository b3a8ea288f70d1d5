// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What is kept of each thread's wait, how waits are picked, and how those that go on are listed.
#pragma once

#include "bpf/capture.h"
#include "bpf/waits/abi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___waits {
  unsigned int __state;
  int on_cpu;
  unsigned long nvcsw;
  struct files_struct* files;
  struct fs_struct* fs;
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
  __u64 since;   // 0 while there is none. With the tid, it identifies the wait.
  __u64 woken;   // When it became runnable, or 0.
  __u64 listed;  // `since`, if the recorder has been given this wait's registers.
  __u64 file;    // For `io`, as are the next two.
  __u32 fd;
  __u32 switches;
  __u32 credit[2];  // Fractions of a pick: for blocked time, and for runnable time.
  __u32 state;
  __u32 walked;  // At switch-out.
};
TASK_STORAGE(thread_waits, struct thread_wait);

static __always_inline struct thread_wait* wait_of(struct task_struct* task) {
  return bpf_task_storage_get(&thread_waits, task, NULL, 0);
}

// If a hook and the iterator race to make it, the first one's stands.
static __always_inline struct thread_wait* make_wait(struct task_struct* task, __u64 since,
                                                     __u32 state) {
  struct thread_wait first = {.since = since,
                              .woken = state == WAIT_RUNNABLE ? since : 0,
                              .state = state,
                              .credit = {bpf_get_prandom_u32(), bpf_get_prandom_u32()}};
  return bpf_task_storage_get(&thread_waits, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline int is_on_cpu(struct task_struct* task) {
  return BPF_CORE_READ_BITFIELD(MORE_OF(task), on_cpu) != 0;
}

// True with a chance of length / threshold. Carrying the fraction over keeps a thread's total
// within one threshold of the truth, which throwing a die each time would not.
static __always_inline int pick(const struct wait_control* control, __u32* credit, __u64 length,
                                __u64 threshold) {
  if (length >= threshold) return length != 0;
  const __u64 sum = *credit + (length * control->reciprocal >> 30);
  *credit = sum;
  return sum >> 32 != 0;
}

static __always_inline __u64 length_until(const struct wait_control* control, __u64 since,
                                          __u64 time) {
  if (time > control->end) time = control->end;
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
  if (!task->mm || (task->flags & PF_KTHREAD) ||
      bpf_probe_read_kernel(&regs, sizeof(regs), (void*)bpf_task_pt_regs(task)) || regs.ip == 0) {
    header->flags |= SAMPLE_KERNEL_ONLY;
    header->stop = STOP_ROOT;
    return;
  }
  if (!IS_64_BIT_MODE(regs.mode)) header->stop = STOP_UNSUPPORTED_RULE;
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
                                      union wait_detail detail) {
  struct listing* out = element_at(&listings, 0);
  if (!out) return;
  detail.is.kind = WAIT_LISTED;
  out->wait = (struct listed_wait){since, detail, id_at_level(task, level), wait->listed != since};
  if (!out->wait.has_stack) {
    bpf_seq_write(context->meta->seq, &out->wait, sizeof(out->wait));
    return;
  }
  describe_stack(&out->stack, task, level);
  // When the iterator's buffer is full, it comes back to this task.
  if (bpf_seq_write(context->meta->seq, out, sizeof(*out)) == 0) wait->listed = since;
}
