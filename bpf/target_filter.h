// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Decides whether a task is profiled, before anything of it is read.
#pragma once

#include "bpf/task.h"

#define MAX_HIERARCHIES 24  // One per v1 controller, and a few named ones.
#define MAX_CGROUP_DEPTH 32
#define MAX_TARGET_CGROUPS 1024

SHARED_ARRAY(target_pids, __u64, TARGET_PID_WORDS);  // Those of our namespace.

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_TARGET_CGROUPS);
  __type(key, __u64);
  __type(value, __u32);
} target_cgroups SEC(".maps");

static __always_inline int is_target_pid(__u32 pid) {
  const __u64* word = element_at(&target_pids, pid / 64);
  return word && (*word >> pid % 64 & 1);
}

static __always_inline struct cgroup* cgroup_in_v1_hierarchy(struct task_struct* task) {
  const void* head =
      (void*)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, cgrp_links);
  const struct list_head* node = head;
  for (int i = 0; i < MAX_HIERARCHIES; i++) {
    node = BPF_CORE_READ(node, next);
    if (node == head) break;
    const struct cgrp_cset_link* link =
        (void*)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
    struct cgroup* cgroup = BPF_CORE_READ(link, cgrp);
    if (BPF_CORE_READ(cgroup, root, hierarchy_id) == (int)config.cgroup_hierarchy) return cgroup;
  }
  return NULL;
}

static __always_inline int is_within_target_cgroups(struct cgroup* cgroup) {
  for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
    const __u64 id = BPF_CORE_READ(cgroup, kn, id);
    if (bpf_map_lookup_elem(&target_cgroups, &id)) return 1;
    cgroup = (struct cgroup*)BPF_CORE_READ(cgroup, self.parent);  // `self` is its first member.
  }
  return 0;
}

// Typed pointers lead all the way, so this takes plain loads where the other takes helper calls.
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
  if (config.cgroup_hierarchy != 0) return is_within_target_cgroups(cgroup_in_v1_hierarchy(task));
  if (config.has_task_helpers) return in_target_v2_cgroup(task);
  return is_within_target_cgroups(BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

// The level of our PID namespace if the task is profiled, and otherwise -1.
static __always_inline int admit(struct task_struct* task) {
  if (config.target == TARGET_CGROUPS && !in_target_cgroup(task)) return -1;
  const int level = our_pid_level(task);
  if (level < 0 || config.target != TARGET_PROCESSES) return level;
  return is_target_pid(pid_at_level(task, level)) ? level : -1;
}
