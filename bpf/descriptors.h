// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// From a task's descriptor to its file.
#pragma once

#include "bpf/task.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};
struct inode {
  unsigned short i_mode;
};
struct file {
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct socket {
  struct file* file;
  struct sock* sk;
};
struct task_struct___files {
  struct files_struct* files;
};
#pragma clang attribute pop

#define EAGAIN 11
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFIFO 0010000

static __always_inline struct file* file_at(struct task_struct* task, __u32 fd) {
  struct task_struct___files* owner = (void*)task;
  struct fdtable* table = READ(owner, files, fdt);
  struct file* file = NULL;
  if (fd < READ(table, max_fds)) bpf_probe_read_kernel(&file, sizeof(file), READ(table, fd) + fd);
  return file;
}

static __always_inline __u32 type_of(struct file* file) {
  return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}
