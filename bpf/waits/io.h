// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Time inside the system calls that read and write.
#pragma once

#include "bpf/waits/io_calls.h"
#include "bpf/waits/io_target.h"

// By tid: the descriptor of a poll that was under way at the start, as the recorder has read it.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 16);
  __type(key, __u32);
  __type(value, __u32);
} polled_descriptors SEC(".maps");

static __always_inline int is_io(const struct pt_regs___call* regs) {
  const __u64 system_call = SYSTEM_CALL_NUMBER(regs);
  switch (system_call) {
#define IO_CASE(name, number, has_bytes) case number:
    IO_SYSTEM_CALLS(IO_CASE)
    return system_call != IO_POLL || (__u32)SYSTEM_CALL_ARGUMENT_2(regs) == 1;
  }
  return 0;
}

static __always_inline __u32 own_descriptor(const struct pt_regs___call* regs) {
  __u32 fd = SYSTEM_CALL_ARGUMENT_1(regs);
  if (SYSTEM_CALL_NUMBER(regs) == IO_POLL &&
      bpf_probe_read_user(&fd, sizeof(fd), (void*)SYSTEM_CALL_ARGUMENT_1(regs)))
    return -1;
  return fd;
}

static __always_inline void note_descriptor(struct thread_wait* wait, struct task_struct* task,
                                            __u32 fd) {
  wait->fd = fd;
  wait->file = (__u64)file_at(task, fd);
}

// Not for a terminal, an eventfd or a timer.
static __always_inline int counts_as_io(struct task_struct* task, const struct thread_wait* wait,
                                        __u64 system_call) {
  struct file* file = file_at(task, wait->fd);
  if (!wait->file) return 0;
  if ((__u64)file != wait->file) return system_call != IO_POLL;  // It was closed meanwhile.
  const __u32 type = type_of(file);
  if (system_call == IO_POLL) return type == S_IFSOCK;
  return type == S_IFSOCK || type == S_IFREG || type == S_IFBLK || type == S_IFIFO;
}

// Fills `payload` with an io_call, and gives the detail that goes with it.
static __always_inline __u64 describe_call(void* payload, __u32 draft, struct task_struct* task,
                                           const struct thread_wait* wait, __u64 system_call,
                                           __s64 result) {
  struct io_call* call = element_at(&io_drafts, draft);
  if (!call) return 0;
  __builtin_memset(call, 0, __builtin_offsetof(struct io_call, name));
  struct file* file = file_at(task, wait->fd);
  if ((__u64)file == wait->file) describe_target(call, draft, task, file);
  call->result = result;
  call->system_call = system_call;
  bpf_probe_read_kernel(payload, sizeof(*call), call);

  union wait_detail detail = {.bits = 0};
  detail.is.kind = WAIT_ENDED;
  const int has_slept = wait->switches != (__u32)READ(MORE_OF(task), nvcsw);
  if (has_slept) detail.is.state = call->target == IO_FILE ? WAIT_DISK : WAIT_SLEEPING;
  return detail.bits;
}

// A virtual thread whose call would block leaves its carrier, and repeats the call when it may.
struct call_key {
  __u64 file;
  __u64 system_call;
};
struct put_off_call {
  __u64 virtual_id;
  __u64 since;
};
RECENT_VALUES(put_off_calls, struct call_key, struct put_off_call, 1 << 15);

// When the call that has just ended began, as its virtual thread sees it.
static __always_inline __u64 start_of_call(struct task_struct* task, struct thread_wait* wait,
                                           __u64 system_call, int would_block, __u64 since) {
  const struct call_key key = {wait->file, system_call};
  const struct put_off_call* earlier = bpf_map_lookup_elem(&put_off_calls, &key);
  const int level = earlier || would_block ? admit(task) : -1;
  if (level < 0) return since;
  const struct put_off_call call = {mounted_virtual_id(task, level), since};
  const int is_repeat = earlier && earlier->virtual_id == call.virtual_id;
  if (is_repeat) {
    since = earlier->since;
    wait->switches--;  // So that it has slept.
  }
  // A repeat that would block too has timed out, and the thread goes on to other things.
  if (would_block && !is_repeat && call.virtual_id) {
    bpf_map_update_elem(&put_off_calls, &key, &call, BPF_ANY);
  } else if (earlier) {
    bpf_map_delete_elem(&put_off_calls, &key);
  }
  return since;
}

SEC("tp_btf/sys_enter")
int on_io_entry(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  if (!is_io(regs)) return 0;
  struct task_struct* task = current_task();
  struct thread_wait* wait = wait_of(task);
  if (!wait && admit(task) >= 0 && is_64_bit(task)) wait = make_wait(task, 0, WAIT_RUNNING);
  if (!wait) return 0;
  close_window_if_full(task, wait, PART_BLOCKED);
  note_descriptor(wait, task, own_descriptor(regs));
  wait->switches = READ(MORE_OF(task), nvcsw);
  wait->since = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/sys_exit")
int on_io_exit(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  if (!is_io(regs)) return 0;
  struct task_struct* task = current_task();
  struct thread_wait* wait = wait_of(task);
  const struct wait_control* control = element_at(&wait_controls, 0);
  if (!wait || !control || wait->since == 0) return 0;
  const __u64 since = start_of_call(task, wait, SYSTEM_CALL_NUMBER(regs),
                                    (__s64)arguments[1] == -EAGAIN, wait->since);
  wait->since = 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 length = length_until(control, since, now);
  if (length < settings.min || length == 0) return 0;
  if (!wait->file) note_descriptor(wait, task, own_descriptor(regs));  // It began before we did.
  if (!counts_as_io(task, wait, SYSTEM_CALL_NUMBER(regs))) return 0;
  union wait_detail parts = {.bits = 0};
  account(control, wait, wait->listed == since, PART_BLOCKED, length, &parts);
  const int level = parts.bits ? admit(task) : -1;
  struct scratch* s = level < 0 ? NULL : claim_scratch(0);
  if (!s) return 0;
  const __u64 call =
      describe_call(s->payload, HOOKS_DRAFT, task, wait, SYSTEM_CALL_NUMBER(regs), arguments[1]);
  const struct capture_request request = {.weight = now,
                                          .detail = {since, call | parts.bits},
                                          .level = level,
                                          .payload_size = sizeof(struct io_call),
                                          .event = settings.event};
  capture_into(s, arguments, task, &request);
  release_scratch(s);
  return 0;
}

// The kernel keeps no trace of the descriptor, and the thread's memory can't be read from here.
static __always_inline void find_polled_descriptor(struct bpf_iter__task* context,
                                                   struct task_struct* task, __u32 level,
                                                   struct thread_wait* wait, __u64 address) {
  struct listed_wait question = {.since = address, .tid = tid_at_level(task, level)};
  const __u32* fd = bpf_map_lookup_elem(&polled_descriptors, &question.tid);
  if (fd) {
    note_descriptor(wait, task, *fd);
    return;
  }
  question.detail.is.kind = WAIT_IN_POLL;
  bpf_seq_write(context->meta->seq, &question, sizeof(question));
}

SEC("iter/task")
int list_io(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct wait_control* control = element_at(&wait_controls, 0);
  if (!task || !control) return 0;
  control->visited++;
  const int level = admit(task);
  if (level < 0 || (task->flags & (PF_EXITING | PF_KTHREAD))) return 0;
  if (control->lists_totals) {
    list_totals(context, task, level, control);
    return 0;
  }
  const struct pt_regs___call* regs = user_registers_of(task);
  if (!is_io(regs) || !is_64_bit(task)) return 0;
  struct thread_wait* wait = wait_of(task);
  // A running thread's registers may be those of a call that is over.
  if (!wait && !is_on_cpu(task) && scheduler_state_of(task) != 0) {
    wait = make_wait(task, control->now, WAIT_SLEEPING);
    if (wait && SYSTEM_CALL_NUMBER(regs) != IO_POLL)
      note_descriptor(wait, task, SYSTEM_CALL_ARGUMENT_1(regs));
  }
  if (!wait) return 0;
  const __u64 since = wait->since;
  if (since != 0 && since == wait->followed_since && !wait->file &&
      SYSTEM_CALL_NUMBER(regs) == IO_POLL) {
    find_polled_descriptor(context, task, level, wait, SYSTEM_CALL_ARGUMENT_1(regs));
  }
  if (!is_due(control, wait, since)) return 0;
  union wait_detail detail = {.bits = 0};
  if (wait->listed != since) {
    if (!counts_as_io(task, wait, SYSTEM_CALL_NUMBER(regs))) return 0;
    struct listing* out = element_at(&listings, 0);
    if (!out) return 0;
    detail.bits =
        describe_call(out->stack.payload, ITERATORS_DRAFT, task, wait, SYSTEM_CALL_NUMBER(regs), 0);
  }
  list_wait(context, task, level, wait, since, detail, sizeof(struct io_call));
  return 0;
}
