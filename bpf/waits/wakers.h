// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Who or what ends each wait of `wall` and `offcpu`.
#pragma once

#include "bpf/sockets.h"
#include "bpf/waits/common.h"
#include "bpf/waking.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct hrtimer_sleeper {
  struct task_struct* task;
};
struct wait_queue_head {
  struct list_head head;
};
struct wait_queue_entry {
  struct list_head entry;
};
struct socket_wq {
  struct wait_queue_head wait;
};
struct eppoll_entry {
  struct epitem* base;
  struct wait_queue_entry wait;
};
struct epitem {
  struct eventpoll* ep;
};
struct eventpoll {
  struct wait_queue_head wq;
};
#pragma clang attribute pop

// What a CPU's interrupts last did. Both are checked against the thread that is woken.
struct interrupt_work {
  __u64 timed_task;  // If the timer was a sleeper's.
  __u64 socket;
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct interrupt_work);
} interrupt_works SEC(".maps");

SEC("tp_btf/hrtimer_expire_entry")
int on_timer(__u64* arguments) {
  struct interrupt_work* work = element_at(&interrupt_works, 0);
  if (!work) return 0;
  work->socket = 0;
  // Now, since the timer forgets its task before it wakes it.
  bpf_probe_read_kernel(
      &work->timed_task, 8,
      (void*)number_of((void*)arguments[0]) + bpf_core_field_offset(struct hrtimer_sleeper, task));
  return 0;
}

SEC("tp_btf/tcp_probe")
int on_segment(__u64* arguments) {
  struct interrupt_work* work = element_at(&interrupt_works, 0);
  if (work) *work = (struct interrupt_work){.socket = arguments[0]};
  return 0;
}

// A thread's place in a wait queue lies on its kernel stack, and the newest comes first.
static __always_inline int waits_on_socket(struct task_struct* task, const struct sock* sock) {
  const void* first = BPF_CORE_READ(sock, sk_wq, wait.head.next);
  if (!first || is_on_kernel_stack_of(task, (__u64)first)) return first != NULL;
  const struct eppoll_entry* polled =
      first - bpf_core_field_offset(struct eppoll_entry, wait.entry);
  return is_on_kernel_stack_of(task, (__u64)BPF_CORE_READ(polled, base, ep, wq.head.next));
}

// On loopback, the receiving is done within the sender's call.
static __always_inline int is_sending_to(struct task_struct* task,
                                         const struct sock_common* receiver) {
  if (READ(task, flags) & PF_KTHREAD) return 0;
  const struct pt_regs___call* regs = user_registers_of(task);
  const int call = (int)SYSTEM_CALL_NUMBER(regs);
  if (call != __NR_write && call != __NR_writev && call != __NR_sendto && call != __NR_sendmsg &&
      call != __NR_sendfile)
    return 0;
  const struct sock_common* sender = (void*)socket_at(task, SYSTEM_CALL_ARGUMENT_1(regs));
  return sender &&
         BPF_CORE_READ(sender, skc_dport) == __builtin_bswap16(BPF_CORE_READ(receiver, skc_num)) &&
         BPF_CORE_READ(receiver, skc_dport) == __builtin_bswap16(BPF_CORE_READ(sender, skc_num));
}

// True if the current task did it.
static __always_inline int describe_wake_up(struct wake_up* out, struct task_struct* sleeper,
                                            __u32 state, const struct interrupt_work* work,
                                            const __u64* arguments) {
  struct task_struct* task = current_task();
  const int call = current_system_call(task, arguments);
  out->cause = BY_THREAD;
  if (call == __NR_futex) return 1;
  if (work->socket && waits_on_socket(sleeper, (void*)work->socket)) {
    const struct sock_common* sock = (void*)work->socket;
    const int is_sender = is_sending_to(task, sock);
    if (call >= 0 && !is_sender) return 1;  // Through another descriptor that it polls.
    out->cause = was_accepted((void*)sock) ? BY_CLIENT : BY_PEER;
    out->peer_port = BPF_CORE_READ(sock, skc_dport);
    out->is_ipv6 = read_peer_address(out->peer_address, sock) == AF_INET6;
    return is_sender;
  }
  if (READ_BITFIELD(MORE_OF(sleeper), in_iowait) ||
      (call < 0 && state == WAIT_DISK && work->timed_task != number_of(sleeper))) {
    out->cause = BY_DISK;
  } else if (call < 0) {
    out->cause = work->timed_task == number_of(sleeper) ? BY_TIMER : BY_UNKNOWN;
  }
  return out->cause == BY_THREAD;
}

// The wait's length is known here, so all but its end is left to those that will be picked.
SEC("tp_btf/sched_waking")
int on_waking(__u64* arguments) {
  struct task_struct* sleeper = (struct task_struct*)arguments[0];
  struct thread_wait* wait = wait_of(sleeper);
  if (!wait) return 0;
  const struct wait_control* control = element_at(&wait_controls, 0);
  struct interrupt_work* noted = element_at(&interrupt_works, 0);
  if (!control || !noted) return 0;
  const struct interrupt_work work = *noted;
  *noted = (struct interrupt_work){};
  const __u64 now = wait->last_waking = bpf_ktime_get_ns();
  const __u64 since = *(volatile __u64*)&wait->since;
  if (since == 0 || *(volatile __u64*)&wait->woken != 0) return 0;
  wait->woken = now;
  const __u64 length = length_until(control, since, now);
  if (length == 0 || length < settings.min) return 0;
  if (length < control->long_wait && wait->listed != since &&
      !will_pick(control, &wait->windows[PART_BLOCKED], length))
    return 0;
  if (!describe_wake_up(&wait->wake_up, sleeper, wait->state, &work, arguments)) return 0;

  struct task_struct* task = current_task();
  const int level = admit(task);
  if (level < 0 && wait->wake_up.cause == BY_THREAD) wait->wake_up.cause = BY_OTHER_PROCESS;
  if (level < 0 || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 4 * 3)
    return 0;
  union wait_detail detail = {.bits = 0};
  detail.is.kind = WAIT_WAKER;
  const struct capture_request request = {.time = now,
                                          .weight = tid_at_level(sleeper, level),
                                          .detail = {since, detail.bits},
                                          .level = level,
                                          .event = settings.event};
  capture(arguments, task, &request);
  return 0;
}
