// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Time inside the system calls that read and write.
#pragma once

#include "bpf/waits/io_calls.h"
#include "bpf/waits/io_target.h"

// The verifier must see room for a whole name at any place in a name.
struct padded_io_call {
  struct io_call call;
  char spare[IO_NAME_BYTES];
};
SHARED_ARRAY(io_calls, struct io_call, IO_CALLS);
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 2);  // For the hook, and for the iterator, which the hook can preempt.
  __type(key, __u32);
  __type(value, struct padded_io_call);
} io_drafts SEC(".maps");

static __always_inline int is_io(const struct pt_regs___call* regs) {
  switch (SYSTEM_CALL_NUMBER(regs)) {
#define IO_CASE(name, number, has_bytes) case number:
    IO_SYSTEM_CALLS(IO_CASE)
    return SYSTEM_CALL_NUMBER(regs) != IO_POLL || (__u32)SYSTEM_CALL_ARGUMENT_2(regs) == 1;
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

// Publishes an io_call, and gives the detail that refers to it, or 0 if the call doesn't count.
static __always_inline __u64 publish_call(__u32 draft, struct task_struct* task,
                                          const struct thread_wait* wait, __u64 system_call,
                                          __s64 result) {
  struct wait_control* control = element_at(&wait_controls, 0);
  struct io_call* call = element_at(&io_drafts, draft);
  if (!control || !call || !wait->file) return 0;
  __builtin_memset(call, 0, __builtin_offsetof(struct io_call, name));
  struct file* file = file_at(task, wait->fd);
  if ((__u64)file == wait->file && !describe_target(call, task, file)) return 0;
  if (system_call == IO_POLL && call->target <= IO_PIPE) return 0;
  call->result = result;
  call->system_call = system_call;
  call->number = __sync_fetch_and_add(&control->next_call, 1);
  struct io_call* shared = element_at(&io_calls, call->number % IO_CALLS);
  if (!shared) return 0;
  bpf_probe_read_kernel(shared, sizeof(*shared), call);

  union wait_detail detail = {.bits = 0};
  detail.is.value = call->number;
  detail.is.kind = WAIT_ENDED;
  detail.is.picked = WAIT_PICKED_BLOCKED;
  const int has_slept = wait->switches != (__u32)MORE_OF(task)->nvcsw;
  if (has_slept) detail.is.state = call->target == IO_FILE ? WAIT_DISK : WAIT_SLEEPING;
  return detail.bits;
}

static __always_inline int is_64_bit(struct task_struct* task) {
  __u16 mode = 0;
  bpf_probe_read_kernel(&mode, sizeof(mode),
                        &((struct saved_registers*)bpf_task_pt_regs(task))->mode);
  return IS_64_BIT_MODE(mode);
}

SEC("tp_btf/sys_enter")
int on_io_entry(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  if (!is_io(regs)) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_wait* wait = wait_of(task);
  if (!wait && admit(task) >= 0 && is_64_bit(task)) wait = make_wait(task, 0, WAIT_RUNNING);
  if (!wait) return 0;
  note_descriptor(wait, task, own_descriptor(regs));
  wait->switches = MORE_OF(task)->nvcsw;
  wait->since = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/sys_exit")
int on_io_exit(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  if (!is_io(regs)) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_wait* wait = wait_of(task);
  const struct wait_control* control = element_at(&wait_controls, 0);
  if (!wait || !control || wait->since == 0) return 0;
  const __u64 since = wait->since;
  wait->since = 0;
  const __u64 length = length_until(control, since, bpf_ktime_get_ns());
  const __u64 threshold = wait->listed == since ? 0 : control->threshold;
  if (length < settings.min || !pick(control, &wait->credit[0], length, threshold)) return 0;
  const int level = admit(task);
  if (level < 0) return 0;
  if (!wait->file) note_descriptor(wait, task, own_descriptor(regs));  // It began before we did.
  const struct capture_request request = {
      .weight = threshold,
      .detail = {since, publish_call(0, task, wait, SYSTEM_CALL_NUMBER(regs), arguments[1])},
      .level = level,
      .event = settings.event};
  if (request.detail[1] != 0) capture(arguments, task, &request);
  return 0;
}

SEC("iter/task")
int list_io(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct wait_control* control = element_at(&wait_controls, 0);
  if (!task || !control) return 0;
  control->visited++;
  const int level = admit(task);
  if (level < 0 || (task->flags & (PF_EXITING | PF_KTHREAD))) return 0;
  const struct pt_regs___call* regs = (void*)bpf_task_pt_regs(task);
  if (!is_io(regs) || !is_64_bit(task)) return 0;
  struct thread_wait* wait = wait_of(task);
  // A running thread's registers may be those of a call that is over.
  if (!wait && !is_on_cpu(task) && MORE_OF(task)->__state != 0) {
    wait = make_wait(task, control->now, WAIT_SLEEPING);
    if (wait && SYSTEM_CALL_NUMBER(regs) != IO_POLL)
      note_descriptor(wait, task, SYSTEM_CALL_ARGUMENT_1(regs));
  }
  if (!wait) return 0;
  const __u64 since = wait->since;
  if (!is_due(control, wait, since)) return 0;
  union wait_detail detail = {.bits = 0};
  if (wait->listed != since) {
    detail.bits = publish_call(1, task, wait, SYSTEM_CALL_NUMBER(regs), 0);
    if (detail.bits == 0) return 0;
  }
  list_wait(context, task, level, wait, since, detail);
  return 0;
}
