// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Time off the CPU. A switch notes the time, and only a wait that is picked costs a walk.
#pragma once

#include "bpf/waits/common.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400

// From sched_switch to sched_exit_tp, which follows it on the same CPU in the next thread's name.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct capture_request);
} picked_waits SEC(".maps");

// How often threads switch out at one place, by a hash of the thread and its stack pointer.
#define SWITCH_SITE_BITS 14
#define WALKS_PER_SITE 64  // A second.
struct switch_site {
  __u32 second;
  __u32 count;
  __u32 previous_count;
  __u32 credit;
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1 << SWITCH_SITE_BITS);
  __type(key, __u32);
  __type(value, struct switch_site);
} switch_sites SEC(".maps");

static __always_inline __u32 state_of(struct task_struct* task) {
  const __u32 state = MORE_OF(task)->__state;
  if (state == 0) return WAIT_RUNNABLE;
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

// How many waits a walk at this switch-out would stand for, or 0 for no walk. The wait's length
// isn't known yet, so a place where the thread stops often must not crowd out one where it seldom
// does.
static __always_inline __u64 pick_switch_out(struct task_struct* task, __u64 now, __u64 thinning) {
  __u64 sp = 0;
  bpf_probe_read_kernel(&sp, sizeof(sp), &((struct saved_registers*)bpf_task_pt_regs(task))->sp);
  const __u64 hash = (sp + ((__u64)task->pid << 32)) * 0x9e3779b97f4a7c15ULL;
  struct switch_site* site = element_at(&switch_sites, hash >> (64 - SWITCH_SITE_BITS));
  if (!site) return 0;
  const __u32 second = now >> 30;
  if (site->second != second) {
    site->previous_count = site->second + 1 == second ? site->count : 0;
    if (site->previous_count == 0) site->credit = bpf_get_prandom_u32();
    site->second = second;
    site->count = 0;
  }
  const __u32 rate = ++site->count > site->previous_count ? site->count : site->previous_count;
  const __u64 times = (1 + rate / WALKS_PER_SITE) * thinning;
  if (times <= 1) return 1;
  // A random step, so that the picks don't fall in step with a pattern of waits.
  const __u64 sum = site->credit + (__u64)bpf_get_prandom_u32() * 2 / times;
  site->credit = sum;
  return sum >> 32 ? times : 0;
}

static __always_inline void begin_wait(void* context, struct task_struct* task,
                                       struct thread_wait* wait, int preempted, __u64 now) {
  wait->state = preempted ? WAIT_RUNNABLE : state_of(task);
  wait->woken = wait->state == WAIT_RUNNABLE ? now : 0;
  wait->since = now;
  if (!settings.walk_at_switch_out) return;

  wait->walked = 0;
  const struct wait_control* control = element_at(&wait_controls, 0);
  if (!control || now >= control->end) return;
  const __u64 times = pick_switch_out(task, now, control->thinning);
  const int level = times ? admit(task) : -1;
  if (level < 0) return;
  wait->walked = 1;
  union wait_detail detail = {.bits = 0};
  detail.is.kind = WAIT_BEGAN;
  const struct capture_request request = {.weight = times,
                                          .detail = {now, detail.bits},
                                          .level = level,
                                          .event = settings.event,
                                          .in_kernel = 1};
  capture(context, task, &request);
}

static __always_inline void send_bare_end(struct task_struct* task, __u64 since,
                                          union wait_detail detail) {
  const int level = admit(task);
  if (level < 0) return;
  struct sample_record* record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
  if (!record) {
    COUNT(ring_full);
    return;
  }
  __builtin_memset(record, 0, sizeof(*record));
  describe_other_task(record, task, level);
  detail.is.kind = WAIT_ENDED_BARE;
  record->detail[0] = since;
  record->detail[1] = detail.bits;
  record->cpu = bpf_get_smp_processor_id();
  record->stop = STOP_ROOT;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline void end_wait(struct task_struct* task, struct thread_wait* wait,
                                     __u64 now) {
  const __u64 since = wait->since;
  wait->since = 0;
  const struct wait_control* control = element_at(&wait_controls, 0);
  if (!control || since == 0) return;
  union wait_detail detail = detail_of(wait, since);
  if (settings.walk_at_switch_out) {
    if (wait->walked || wait->listed == since) send_bare_end(task, since, detail);
    return;
  }
  const __u64 length = length_until(control, since, now);
  if (length < settings.min) return;
  const __u64 blocked = detail.is.woken && detail.is.value < length ? detail.is.value : length;
  const __u64 threshold = wait->listed == since ? 0 : control->threshold;
  detail.is.picked =
      pick(control, &wait->credit[0], blocked, threshold) * WAIT_PICKED_BLOCKED |
      pick(control, &wait->credit[1], length - blocked, threshold) * WAIT_PICKED_RUNNABLE;
  struct capture_request* request = detail.is.picked ? element_at(&picked_waits, 0) : NULL;
  if (!request) return;
  detail.is.kind = WAIT_ENDED;
  *request = (struct capture_request){
      .weight = threshold, .detail = {since, detail.bits}, .event = settings.event, .in_kernel = 1};
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  struct thread_wait* beginning = NULL;
  if (previous->pid != 0 && !(previous->flags & PF_EXITING)) {
    beginning = wait_of(previous);
    if (!beginning && admit(previous) >= 0) beginning = make_wait(previous, 0, WAIT_RUNNING);
  }
  struct thread_wait* ending = next->pid != 0 ? wait_of(next) : NULL;
  KEEP_BOUND(ending);  // Or clang would OR the two pointers.
  __u64 now = 0;
  if (ending) end_wait(next, ending, now = bpf_ktime_get_ns());
  if (beginning) {
    begin_wait(arguments, previous, beginning, (__u8)arguments[0], now ? now : bpf_ktime_get_ns());
  }
  return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64* arguments) {
  struct thread_wait* wait = wait_of((struct task_struct*)arguments[0]);
  if (wait && wait->since != 0 && wait->woken == 0) wait->woken = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_running_again(__u64* arguments) {
  struct capture_request* picked = element_at(&picked_waits, 0);
  if (!picked || picked->detail[0] == 0) return 0;
  struct capture_request request = *picked;
  picked->detail[0] = 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const int level = admit(task);  // It may have left the cgroup.
  request.level = level;
  if (level >= 0) capture(arguments, task, &request);
  return 0;
}

SEC("iter/task")
int list_off_cpu(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct wait_control* control = element_at(&wait_controls, 0);
  if (!task || !control) return 0;
  control->visited++;
  const int level = admit(task);
  if (level < 0 || (task->flags & PF_EXITING) || is_on_cpu(task)) return 0;
  struct thread_wait* wait = wait_of(task);
  if (!wait) wait = make_wait(task, control->now, state_of(task));
  if (!wait) return 0;
  const __u64 since = wait->since;
  if (is_due(control, wait, since)) {
    list_wait(context, task, level, wait, since, detail_of(wait, since));
  }
  return 0;
}
