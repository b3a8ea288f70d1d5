// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `cpu` event where the walker can't run. It picks the ticks, and perf adds the registers and
// stacks to each record. It reads no user memory, and uses only what Linux 5.8 has.

#include "bpf/copy_filter_abi.h"
#include "bpf/table_maps.h"
#include "bpf/task_scope.h"

#define SIGURG 23

const volatile __u32 follows_children SEC(".rodata.follows_children");

// Pids here are those of our namespace.
SHARED_ARRAY(target_pids, __u64, TARGET_PID_WORDS);

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MAX_SIGNALLED_JVMS);
  __type(key, __u32);
  __type(value, struct signalled_jvm);
} signalled_jvms SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, 4);
  __uint(value_size, 4);
} copies SEC(".maps");

// The level of our PID namespace, or -1 for a task outside it.
static __always_inline int level_of(struct task_struct* task) {
  return config.pid_namespace == 0 ? 0 : our_pid_level(task);
}

// An exiting task gives up its `struct pid` before its last instructions, but not task->pid.
static __always_inline __u32 tid_of(struct task_struct* task, __u32 level) {
  return level == 0 ? (__u32)BPF_CORE_READ(task, pid) : id_in_namespace(task, level);
}

static __always_inline __u32 pid_of(struct task_struct* task, __u32 level) {
  return tid_of(BPF_CORE_READ(task, group_leader), level);
}

static __always_inline int is_target_pid(__u32 pid) {
  const __u64* word = element_at(&target_pids, pid / 64);
  return word && (*word >> pid % 64 & 1);
}

// Decides anew for each pid that is handed out, so a reused one is never taken for the target.
SEC("raw_tp/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct* parent = (struct task_struct*)arguments[0];
  struct task_struct* child = (struct task_struct*)arguments[1];
  const int level = level_of(child);
  if (level < 0) return 0;
  const __u32 pid = tid_of(child, level);
  const int wanted =
      follows_children && level_of(parent) >= 0 && is_target_pid(pid_of(parent, level));
  __u64* word = element_at(&target_pids, pid / 64);
  if (!word || wanted == is_target_pid(pid)) return 0;
  // Adding is the only atomic operation before 5.12.
  const __u64 bit = 1ULL << pid % 64;
  __sync_fetch_and_add(word, wanted ? bit : -bit);
  return 0;
}

static __always_inline int is_in_target(struct task_struct* task, __u32 pid) {
  if (config.target == TARGET_PROCESSES) return is_target_pid(pid);
  return config.target == TARGET_ALL ||
         is_within_target_cgroups(config.cgroup_hierarchy == 0
                                      ? BPF_CORE_READ(task, cgroups, dfl_cgrp)
                                      : cgroup_in_v1_hierarchy(task));
}

static __always_inline void describe_tick(struct sample_record* sample, struct task_struct* task,
                                          __u32 level) {
  sample->time = bpf_ktime_get_ns();
  sample->epoch = NO_EPOCH;
  sample->cpu = bpf_get_smp_processor_id();
  sample->tid = tid_of(task, level);
  sample->inner_tid = tid_of(task, BPF_CORE_READ(task, thread_pid, level));
  sample->thread_start = BPF_CORE_READ(task, start_time);
  sample->image = BPF_CORE_READ(task, group_leader, start_time) + BPF_CORE_READ(task, self_exec_id);
  sample->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
  bpf_get_current_comm(sample->comm, sizeof(sample->comm));
  if (!BPF_CORE_READ(task, mm) || (BPF_CORE_READ(task, flags) & PF_KTHREAD)) {
    sample->flags |= SAMPLE_KERNEL_ONLY;
  }
  if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) sample->flags |= SAMPLE_IN_EXEC;
}

// For a thread that was interrupted in user mode, so no system call is cut short. Returns whether
// an answer is to be expected.
static __always_inline int ask_agent(const struct sample_record* sample, __u64 ip) {
  const __u32 pid = sample->pid;
  struct signalled_jvm* jvm = bpf_map_lookup_elem(&signalled_jvms, &pid);
  if (jvm && jvm->image == 0) jvm->image = sample->image;
  if (!jvm || jvm->image != sample->image) return 0;
  if (jvm->signal_mode == SIGNAL_AUDIT) {
    if (ip - jvm->code_cache.begin >= jvm->code_cache.size || sample->time < jvm->next_audit) {
      return 0;
    }
    jvm->next_audit = sample->time + jvm->audit_interval;
  }
  return bpf_send_signal_thread(SIGURG) == 0;
}

SEC("perf_event")
int on_tick(struct saved_registers* interrupted) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  // The idle task is sampled for the interrupt work that runs on its stack.
  const int is_idle = (__u32)bpf_get_current_pid_tgid() == 0;
  if (is_idle && (config.target != TARGET_ALL || is_halted(interrupted->ip))) return 0;
  const int level = level_of(task);
  if (level < 0) {
    if (config.target == TARGET_ALL && !is_idle) COUNT(outside_ticks);
    return 0;
  }
  struct sample_record sample = {.pid = pid_of(task, level)};
  if (!is_in_target(task, sample.pid)) return 0;
  describe_tick(&sample, task, level);
  if (!IS_KERNEL_MODE(interrupted->mode) && ask_agent(&sample, interrupted->ip)) {
    sample.flags |= SAMPLE_SIGNALLED;
  }
  if (bpf_perf_event_output(interrupted, &copies, BPF_F_CURRENT_CPU, &sample, sizeof(sample))) {
    COUNT(ring_full);
  }
  return 0;
}
