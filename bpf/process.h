// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder has told of a task's process.
#pragma once

#include "bpf/task.h"
#include "bpf/thread_name.h"

static __always_inline struct process_entry* find_process(struct task_struct* task, __u32 pid) {
  const struct sampler_state* shared = element_at(&state, 0);
  const __u32* index = bpf_map_lookup_elem(&entry_of_pid, &pid);
  struct process_entry* process = index ? element_at(&process_entries, *index) : NULL;
  if (!shared || !process || process->generation != shared->generation || process->pid != pid) {
    return NULL;
  }
  const __u64 image = image_of(task);
  if (process->image == 0 && READ(task, group_leader, start_time) <= process->published_at) {
    process->image = image;
  }
  return process->image == image ? process : NULL;
}

// That of the process which the task's is a copy of, if that has Python.
static __always_inline const struct process_entry* find_forked_python(struct task_struct* task,
                                                                      __u32 level) {
  struct task_struct* parent = READ(task, real_parent);
  if (READ(parent, self_exec_id) != READ(task, self_exec_id)) return NULL;
  const struct process_entry* process = find_process(parent, pid_at_level(parent, level));
  return process && process->has_python ? process : NULL;
}

// Null unless the task, which must share the current one's memory, is in a JVM that can be read.
static __always_inline const struct process_entry* find_jvm(struct task_struct* task, __u32 level) {
  if (config.copies_by_perf) return NULL;
  const struct process_entry* process = find_process(task, pid_at_level(task, level));
  return process && process->has_jvm && process->jvm.thread.slot ? process : NULL;
}

// Its Thread*, or 0.
static __always_inline __u64 java_thread_of(struct task_struct* task,
                                            const struct process_entry* jvm) {
  return read_number(NULL, THREAD_POINTER(task) + jvm->jvm.thread.slot, 8);
}

// Of the virtual thread that the current task carries, or 0.
static __always_inline __u64 mounted_virtual_id(struct task_struct* task, __u32 level) {
  const struct process_entry* jvm = find_jvm(task, level);
  if (!jvm || jvm->thread_names.running_object == jvm->thread_names.thread_object) return 0;
  __u64 id;
  running_thread_object(NULL, &jvm->thread_names, java_thread_of(task, jvm), &id);
  return id;
}
