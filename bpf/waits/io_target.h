// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Names what a descriptor refers to. The recorder would come too late: it may be closed by then.
#pragma once

#include "bpf/sockets.h"
#include "bpf/waits/common.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr {
  const unsigned char* name;
};
struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
};
struct vfsmount {
  struct dentry* mnt_root;
};
struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};
struct fs_struct {
  struct path root;
};
struct sockaddr_un {
  char sun_path[108];
};
struct unix_address {
  int len;
  struct sockaddr_un name[1];
};
struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};
#pragma clang attribute pop

#define MAX_PATH_STEPS 64  // Directories and mounts.

struct io_draft {
  struct io_call call;
  char spare[IO_NAME_BYTES];  // The verifier must see room for a whole name at any place in a name.
  // How far the path has come.
  struct dentry *dentry, *root;
  struct vfsmount *mount, *root_mount;
};

enum { HOOKS_DRAFT, ITERATORS_DRAFT, IO_DRAFTS };  // The hook can preempt the iterator.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, IO_DRAFTS);
  __type(key, __u32);
  __type(value, struct io_draft);
} io_drafts SEC(".maps");

// Non-zero at the path's end.
__noinline int add_path_part(__u32 draft) {
  struct io_draft* at = element_at(&io_drafts, draft);
  if (!at) return 1;
  struct io_call* call = &at->call;
  struct dentry* dentry = at->dentry;
  struct vfsmount* visible = at->mount;
  call->name_is_cut = 0;
  if (dentry == at->root && visible == at->root_mount) return 1;
  if (dentry == BPF_CORE_READ(visible, mnt_root)) {
    const __u64 offset = bpf_core_field_offset(struct mount, mnt);
    struct mount* mount = (void*)visible - offset;
    struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
    at->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
    at->mount = (void*)parent + offset;
    call->name_is_cut = parent != mount;
    return parent == mount;
  }
  call->name_is_cut = 1;
  const __u64 used = call->name_size;
  if (used >= IO_NAME_BYTES - 1) return 1;
  const long size = bpf_probe_read_kernel_str(call->name + used, IO_NAME_BYTES,
                                              BPF_CORE_READ(dentry, d_name.name));
  if (size <= 0 || used + size > IO_NAME_BYTES) return 1;
  call->name_size = used + size;
  at->dentry = BPF_CORE_READ(dentry, d_parent);
  call->name_is_cut = at->dentry != dentry;
  return at->dentry == dentry;
}

// As the task itself would spell it, in its container.
__noinline int describe_path(__u32 draft, __u64 file_address, __u64 fs_address) {
  struct io_draft* at = element_at(&io_drafts, draft);
  if (!at) return 0;
  struct file* file = (struct file*)file_address;
  struct fs_struct* fs = (struct fs_struct*)fs_address;
  at->dentry = BPF_CORE_READ(file, f_path.dentry);
  at->mount = BPF_CORE_READ(file, f_path.mnt);
  at->root = BPF_CORE_READ(fs, root.dentry);
  at->root_mount = BPF_CORE_READ(fs, root.mnt);
  at->call.target = IO_FILE;
  for (__u64 i = 0; i < MAX_PATH_STEPS && !add_path_part(draft); i++) KEEP_BOUND(i);
  return 0;
}

// A client's socket has no name, and an accepted one has its listener's.
static __always_inline void describe_unix_socket(struct io_call* call, struct unix_sock* own) {
  struct unix_sock* peer = (void*)BPF_CORE_READ(own, peer);
  struct unix_address* address = BPF_CORE_READ(peer, addr);
  if (!address) address = BPF_CORE_READ(own, addr);
  call->target = IO_UNIX;
  __u64 size = BPF_CORE_READ(address, len) - sizeof(short);
  KEEP_BOUND(size);
  if (size > 108) return;
  const void* name = (void*)address + bpf_core_field_offset(struct unix_address, name);
  if (bpf_probe_read_kernel(call->name, size, name + sizeof(short)) == 0) call->name_size = size;
}

static __always_inline void describe_socket(struct io_call* call, struct socket* socket) {
  struct sock_common* sock = (void*)BPF_CORE_READ(socket, sk);
  call->target = IO_OTHER_SOCKET;
  call->peer_port = BPF_CORE_READ(sock, skc_dport);
  call->own_port = BPF_CORE_READ(sock, skc_num);
  const int family = read_peer_address(call->name, sock);
  if (family) {
    call->target = family == AF_INET ? IO_INET : IO_INET6;
  } else if (BPF_CORE_READ(sock, skc_family) == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
    describe_unix_socket(call, (void*)sock);
  }
}

static __always_inline void describe_target(struct io_call* call, __u32 draft,
                                            struct task_struct* task, struct file* file) {
  const __u32 type = type_of(file);
  if (type == S_IFSOCK) {
    describe_socket(call, BPF_CORE_READ(file, private_data));
  } else if (type == S_IFIFO) {
    call->target = IO_PIPE;
  } else {
    describe_path(draft, (__u64)file, (__u64)BPF_CORE_READ(MORE_OF(task), fs));
  }
}
