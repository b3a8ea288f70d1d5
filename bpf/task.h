// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reading a task, with the helpers of Linux 5.15 or without.
#pragma once

#include "bpf/maps.h"

// READ(task, a, b) is task->a->b. Only a typed pointer allows plain loads, which cost less.
#define READ(from, ...) \
  (config.has_task_helpers ? ___arrow((from), __VA_ARGS__) : BPF_CORE_READ(from, __VA_ARGS__))
#define READ_BITFIELD(from, field)                               \
  (config.has_task_helpers ? BPF_CORE_READ_BITFIELD(from, field) \
                           : BPF_CORE_READ_BITFIELD_PROBED(from, field))

#define MAX_PID_LEVELS 33  // The kernel's MAX_PID_NS_LEVEL, and the initial one.

static __always_inline struct task_struct* current_task(void) {
  if (config.has_task_helpers) return bpf_get_current_task_btf();
  return (struct task_struct*)bpf_get_current_task();
}

// Where its registers were saved when it last entered the kernel.
static __always_inline void* user_registers_of(struct task_struct* task) {
  if (config.has_task_helpers) return (void*)bpf_task_pt_regs(task);
  const struct sampler_state* shared = element_at(&state, 0);
  return shared ? (char*)BPF_CORE_READ(task, stack) + shared->registers_offset : NULL;
}

// No two threads have the same. That of a process is its leader's.
struct task_key {
  __u64 start_time;
  __u64 tid;
};

static __always_inline struct task_key key_of(struct task_struct* task) {
  return (struct task_key){READ(task, start_time), READ(task, pid)};
}

// Differs between any two programs that one pid has run.
static __always_inline __u64 image_of(struct task_struct* task) {
  return READ(task, group_leader, start_time) + READ(task, self_exec_id);
}

static __always_inline struct upid* upid_at(struct pid* pid, __u32 level) {
  return (void*)pid + bpf_core_field_offset(struct pid, numbers) +
         (__u64)level * bpf_core_type_size(struct upid);
}

// How deep our PID namespace is, or -1 for a task outside it. The helper for this misses tasks in
// nested namespaces, which is every container.
static __always_inline int our_pid_level(struct task_struct* task) {
  if (config.pid_namespace == 0) return 0;
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 deepest = BPF_CORE_READ(pid, level);
  for (__u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
    struct upid* upid = upid_at(pid, level);
    if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace) return (int)level;
  }
  return -1;
}

// An exiting task gives up its `struct pid` before its last instructions, but not task->pid.
static __always_inline __u32 tid_at_level(struct task_struct* task, __u32 level) {
  if (level == 0) return READ(task, pid);
  struct upid* upid = upid_at(BPF_CORE_READ(task, thread_pid), level);
  return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 pid_at_level(struct task_struct* task, __u32 level) {
  return tid_at_level(READ(task, group_leader), level);
}

static __always_inline void describe_task(struct sample_record* sample, struct task_struct* task,
                                          __u32 level) {
  const __u32 inner_level = READ(task, thread_pid, level);
  sample->pid = pid_at_level(task, level);
  sample->tid = tid_at_level(task, level);
  sample->inner_tid = inner_level == level ? sample->tid : tid_at_level(task, inner_level);
  sample->thread_start = READ(task, start_time);
  sample->image = image_of(task);
  sample->mount_namespace = READ(task, nsproxy, mnt_ns, ns.inum);
  bpf_get_current_comm(sample->comm, sizeof(sample->comm));
  if (READ_BITFIELD(task, in_execve)) sample->flags |= SAMPLE_IN_EXEC;
}

static __always_inline int is_64_bit(struct task_struct* task) {
  __u16 mode = 0;
  bpf_probe_read_kernel(&mode, sizeof(mode),
                        &((struct saved_registers*)user_registers_of(task))->mode);
  return IS_64_BIT_MODE(mode);
}

// A child of vfork meets its parent's uprobes too. A uprobe's cookie is the pid that it is for.
static __always_inline int is_own_uprobe(void* context, struct task_struct* task, __u32 pid) {
  if (config.has_task_helpers) return pid == bpf_get_attach_cookie(context);
  return BPF_CORE_READ(task, vfork_done) == NULL;
}
