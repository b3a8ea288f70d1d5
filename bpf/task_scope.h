// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// A task's PID namespaces and cgroups, read through helpers, so `task` need not be a typed pointer.
#pragma once

#include "bpf/common_maps.h"

#define MAX_PID_LEVELS 33   // The kernel's MAX_PID_NS_LEVEL, and the initial one.
#define MAX_HIERARCHIES 24  // One per v1 controller, and a few named ones.
#define MAX_CGROUP_DEPTH 32
#define MAX_TARGET_CGROUPS 1024

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_TARGET_CGROUPS);
  __type(key, __u64);
  __type(value, __u32);
} target_cgroups SEC(".maps");

static __always_inline struct upid* upid_at(struct pid* pid, __u32 level) {
  return (void*)pid + bpf_core_field_offset(struct pid, numbers) +
         (__u64)level * bpf_core_type_size(struct upid);
}

// How deep our PID namespace is, or -1 for a task outside it. The helper for this misses tasks in
// nested namespaces, which is every container.
static __always_inline int our_pid_level(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 deepest = BPF_CORE_READ(pid, level);
  for (__u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
    struct upid* upid = upid_at(pid, level);
    if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace) return (int)level;
  }
  return -1;
}

static __always_inline __u32 id_in_namespace(struct task_struct* task, __u32 level) {
  struct upid* upid = upid_at(BPF_CORE_READ(task, thread_pid), level);
  return BPF_CORE_READ(upid, nr);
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
