// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Time off the CPU. A switch notes the time, and only a wait that is picked costs a walk.
//
// A wait's length is known when the thread is switched in, but its memory can be read only after
// the switch. Linux 6.16 has a tracepoint there. Before that, the switch makes the CPU interrupt
// itself: interrupts are off until the thread is the current one, and no user code has run by then.
#pragma once

#include "bpf/waits/wakers.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400

#ifdef JVMBPF_ARM64
#define SELF_INTERRUPT "tp_btf/ipi_entry"
#else
#define SELF_INTERRUPT "tp_btf/irq_work_entry"
#endif

// From sched_switch to the hook that follows it on the same CPU.
struct picked_wait {
  struct capture_request request;
  struct wake_up wake_up;
  __u64 is_pending;
  __u64 place;
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct picked_wait);
} picked_waits SEC(".maps");

// Nobody reads these. perf raises the interrupt to wake whoever might.
struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __type(key, __u32);
  __type(value, __u32);
} self_interrupts SEC(".maps");

static __always_inline __u32 state_of(struct task_struct* task) {
  const __u32 state = scheduler_state_of(task);
  if (state == 0 || state == TASK_WAKING) return WAIT_RUNNABLE;
  const int counts_as_load = (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
  return counts_as_load ? WAIT_DISK : WAIT_SLEEPING;
}

static __always_inline union wait_detail detail_of(const struct thread_wait* wait, __u64 since) {
  const __u64 woken = wait->woken;
  union wait_detail detail = {.bits = 0};
  detail.is.state = wait->state;
  detail.is.woken = woken != 0;
  if (woken > since) detail.is.value = woken - since;
  return detail;
}

// Changes when the thread goes on with its own code.
static __always_inline __u64 place_of(struct task_struct* task) {
  const struct saved_registers* regs = user_registers_of(task);
  __u64 sp = 0, ip = 0;
  bpf_probe_read_kernel(&sp, sizeof(sp), &regs->sp);
  bpf_probe_read_kernel(&ip, sizeof(ip), &regs->ip);
  return sp << 24 ^ ip;
}

static __always_inline void begin_wait(const struct wait_control* control, struct task_struct* task,
                                       struct thread_wait* wait, int preempted, __u64 now) {
  const __u64 ran = time_run(control, wait, now);
  wait->state = preempted ? WAIT_RUNNABLE : state_of(task);
  wait->woken = wait->state == WAIT_RUNNABLE ? now : 0;
  wait->wake_up.cause = BY_UNKNOWN;
  wait->ran = ran;
  close_window_if_full(task, wait, PART_BLOCKED);
  close_window_if_full(task, wait, PART_RUNNABLE);
  asm volatile("" ::: "memory");  // From here on, another CPU's on_waking() uses all that.
  wait->since = now;
  if (ran - wait->ran_when_reported <= control->report_every) return;
  wait->ran_when_reported = ran;
  if (!send_total(task, wait, WAIT_TOTAL, PART_RUNNING, ran))
    wait->ran = wait->ran_when_reported = 0;
}

// True if its stack is to be walked.
static __always_inline int end_wait(const struct wait_control* control, struct thread_wait* wait,
                                    __u64 now, struct capture_request* request) {
  const __u64 since = wait->since;
  if (!wait->woken && wait->last_waking > wait->running_since) wait->woken = since;
  wait->running_since = now;
  wait->since = 0;
  if (since == 0 || wait->has_exited) return 0;
  union wait_detail detail = detail_of(wait, since);
  const __u64 length = length_until(control, since, now);
  if (length < settings.min) return 0;
  __u64 blocked = detail.is.woken ? length_until(control, since, since + detail.is.value) : length;
  if (blocked > length) blocked = length;
  account(control, wait, wait->listed == since, PART_BLOCKED, blocked, &detail);
  account(control, wait, wait->listed == since, PART_RUNNABLE, length - blocked, &detail);
  if (!detail.is.long_parts && !detail.is.picked_parts) return 0;
  detail.is.kind = WAIT_ENDED;
  *request = (struct capture_request){
      .weight = now, .detail = {since, detail.bits}, .event = settings.event, .in_kernel = 1};
  return 1;
}

// The thread has gone on, so the stack is lost. The wait still counts.
static __always_inline void send_unwalked(struct task_struct* task,
                                          const struct capture_request* request) {
  send_bare(task, request->weight, request->detail[0], request->detail[1], STOP_UNREADABLE_STACK);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  const struct wait_control* control = element_at(&wait_controls, 0);
  struct picked_wait* picked = element_at(&picked_waits, 0);
  if (!control || !picked) return 0;
  __u64 now = 0;
  if (previous->pid != 0 && !(previous->flags & PF_EXITING)) {
    if (picked->is_pending)
      send_unwalked(previous, &picked->request);  // No interrupt came in time.
    struct thread_wait* wait = wait_of(previous);
    if (!wait && admit(previous) >= 0) {
      wait = make_wait(previous, bpf_ktime_get_ns(), WAIT_RUNNING);
      if (wait && control->report_every && control->begin != NOT_YET)
        send_total(previous, wait, WAIT_TOTAL, PART_RUNNING, 0);
    }
    if (wait) {
      now = bpf_ktime_get_ns();
      // Now and then the switch that ended its last wait was not seen.
      if (wait->since != 0 &&
          end_wait(control, wait, wait->woken ? wait->woken : now, &picked->request)) {
        send_unwalked(previous, &picked->request);
      }
      begin_wait(control, previous, wait, (__u8)arguments[0], now);
    }
  }
  struct thread_wait* ending = next->pid != 0 ? wait_of(next) : NULL;
  picked->is_pending = 0;
  if (!ending || !end_wait(control, ending, now ? now : bpf_ktime_get_ns(), &picked->request))
    return 0;
  picked->is_pending = 1;
  picked->wake_up = ending->wake_up;
  if (settings.walk_in_interrupt) {
    picked->place = place_of(next);
    bpf_perf_event_output(arguments, &self_interrupts, BPF_F_CURRENT_CPU, &picked->place, 4);
  }
  return 0;
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  if (admit(task) >= 0) make_wait(task, bpf_ktime_get_ns(), WAIT_RUNNABLE);
  return 0;
}

static __always_inline void walk_picked_wait(void* context) {
  struct picked_wait* picked = element_at(&picked_waits, 0);
  if (!picked || !picked->is_pending) return;
  struct task_struct* task = current_task();
  if (settings.walk_in_interrupt && place_of(task) != picked->place) return;
  picked->is_pending = 0;
  const int level = admit(task);  // It may have left the cgroup.
  struct scratch* s = level < 0 ? NULL : claim_scratch(0);
  if (!s) return;
  // It has not left the JVM's wait yet, which still says what that is for.
  struct wait_end* end = (void*)s->payload;
  *end = (struct wait_end){.wake_up = picked->wake_up};
  const struct process_entry* jvm = find_jvm(task, level);
  if (jvm) read_awaited(NULL, &jvm->thread_names, java_thread_of(task, jvm), &end->awaited);
  picked->request.level = level;
  picked->request.payload_size = sizeof(*end);
  capture_into(s, context, task, &picked->request);
  release_scratch(s);
}

SEC("tp_btf/sched_exit_tp")
int on_running_again(__u64* arguments) {
  walk_picked_wait(arguments);
  return 0;
}

SEC(SELF_INTERRUPT)
int on_self_interrupt(__u64* arguments) {
  walk_picked_wait(arguments);
  return 0;
}

SEC("iter/task")
int list_off_cpu(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct wait_control* control = element_at(&wait_controls, 0);
  if (!task || !control) return 0;
  control->visited++;
  const int level = admit(task);
  if (level < 0 || (task->flags & PF_EXITING)) return 0;
  if (control->lists_totals) {
    list_totals(context, task, level, control);
    return 0;
  }
  if (is_on_cpu(task)) return 0;
  struct thread_wait* wait = wait_of(task);
  if (!wait) wait = make_wait(task, control->now, state_of(task));
  if (!wait) return 0;
  const __u64 since = wait->since;
  if (is_due(control, wait, since)) {
    list_wait(context, task, level, wait, since, detail_of(wait, since), 0);
  }
  return 0;
}
