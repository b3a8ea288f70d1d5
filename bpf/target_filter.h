// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Decides whether a task is profiled, before anything of it is read.
#pragma once

#include "bpf/maps.h"
#include "bpf/task_scope.h"

TASK_STORAGE(target_tasks, __u32);

static __always_inline __u32 id_at_level(struct task_struct* task, __u32 level) {
  return level == 0 ? (__u32)task->pid : id_in_namespace(task, level);
}

// Typed pointers lead all the way, so this takes plain loads where v1 takes helper calls.
static __always_inline int in_target_v2_cgroup(struct task_struct* task) {
  struct cgroup* cgroup = task->cgroups->dfl_cgrp;
  for (int i = 0; i < MAX_CGROUP_DEPTH; i++) {
    const __u64 id = cgroup->kn->id;
    if (bpf_map_lookup_elem(&target_cgroups, &id)) return 1;
    struct cgroup_subsys_state* parent = cgroup->self.parent;
    if (!parent) break;
    cgroup = parent->cgroup;
  }
  return 0;
}

static __always_inline int in_target_cgroup(struct task_struct* task) {
  if (config.cgroup_hierarchy == 0) return in_target_v2_cgroup(task);
  return is_within_target_cgroups(cgroup_in_v1_hierarchy(task));
}

static __always_inline int is_target_task(struct task_struct* task) {
  return bpf_task_storage_get(&target_tasks, task->group_leader, NULL, 0) != NULL;
}

// The level of our PID namespace if the task is profiled, and otherwise -1.
static __always_inline int admit(struct task_struct* task) {
  if (config.target == TARGET_PROCESSES && !is_target_task(task)) return -1;
  if (config.target == TARGET_CGROUPS && !in_target_cgroup(task)) return -1;
  return config.pid_namespace == 0 ? 0 : our_pid_level(task);
}
