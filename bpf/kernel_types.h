// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The kernel fields that we read. libbpf finds their offsets in the running kernel's BTF.
#pragma once

#include <linux/bpf.h>
// libbpf's headers need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/unwind/architecture.h"
#ifdef JVMBPF_ARM64
#include "bpf/saved_registers_arm64.h"
#else
#include "bpf/saved_registers_x86.h"
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head* next;
};
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct mnt_namespace {
  struct ns_common ns;
};
struct nsproxy {
  struct mnt_namespace* mnt_ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct kernfs_node {
  __u64 id;
};
struct cgroup_root {
  int hierarchy_id;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};
struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};
struct css_set {
  struct cgroup* dfl_cgrp;
  struct list_head cgrp_links;
};
struct mm_struct {
  unsigned long start_stack;
};
struct task_struct {
  void* stack;
  struct completion* vfork_done;
  unsigned int flags;
  int pid;
  int tgid;
  unsigned in_execve : 1;
  char comm[16];
  __u64 start_time;
  __u64 self_exec_id;
  struct task_struct* group_leader;
  struct task_struct* real_parent;
  struct pid* thread_pid;
  struct mm_struct* mm;
  struct nsproxy* nsproxy;
  struct css_set* cgroups;
  struct thread_struct thread;
};

#pragma clang attribute pop

#define PF_KTHREAD 0x00200000
