// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder tells the sampler, and the records that it gets back.
#pragma once

#include "bpf/thread_name_abi.h"
#include "bpf/trace_context_abi.h"
#include "bpf/unwind/walk.h"

enum target_kind { TARGET_ALL, TARGET_PROCESSES, TARGET_CGROUPS };

// Fixed before loading, so the verifier removes the code of what is not asked for.
struct sampler_config {
  __u64 period;            // Nanoseconds between ticks.
  __u32 target;            // enum target_kind.
  __u32 pid_namespace;     // Its inode number, or 0 for the initial one.
  __u32 cgroup_hierarchy;  // 0 is cgroup v2.
  __u32 max_depth;
  __u32 ring_bytes;
  __u32 copy_cut_stacks;  // Send the whole stack of each cut walk, for a replay case.
  __u32 copies_by_perf;   // Nothing is walked in the kernel.
  // Typed pointers to tasks, task storage and cookies, all of which Linux has since 5.15.
  __u32 has_task_helpers;
};

#define TARGET_PID_WORDS ((4 << 20) / 64)  // A bit for each pid: the kernel's PID_MAX_LIMIT.
#define MAX_PROCESS_ENTRIES 4096
// Beyond one per CPU: a uprobe's program can be preempted, and any can be hit in an interrupt.
#define SPARE_SLOTS 8

#define IDLE_ADDRESSES 4

// In memory that the recorder maps.
struct sampler_state {
  __u64 generation;               // Entries of any other one point at tables that are gone.
  __u64 reader_asleep;            // Since when. Whoever clears it wakes the reader.
  __u64 signals_owed;             // Threads that wait for their system call to end.
  __u64 registers_offset;         // Of the user registers in a kernel stack, for lack of a helper.
  __u64 idle_ip[IDLE_ADDRESSES];  // Where idle CPUs halt, as the recorder learns it.
};

struct sampler_counters {
  __u64 ring_full;
  __u64 scratch_busy;
  __u64 outside_ticks;  // In tasks outside our PID namespace.
};

enum signal_mode {
  SIGNAL_NEVER,
  SIGNAL_AUDIT,  // A few finished walks a second.
  SIGNAL_JAVA,   // Every sample that has Java frames, or whose walk was cut and so may have.
};

// What the kernel side knows of one process image.
struct process_entry {
  __u64 generation;
  __u64 image;         // As in sample_record; 0 takes on that of the next sample.
  __u64 published_at;  // A process that is younger has only been given the same pid.
  __u64 process_key;   // The same for all versions of this entry.
  __u64 epoch_address;
  __u64 eager_until;  // Until then each sample wakes the reader: its code may soon be gone.
  __u64 audit_interval;
  __u64 next_audit;
  __u32 pid;
  __u32 thread_state;  // The offset of JavaThread::_thread_state, or 0.
  __u32 version;       // Rises with each entry that is published, over all processes.
  __u32 first_mapping;
  __u32 mappings;
  __u16 signal_mode;
  __u8 has_jvm;
  __u8 has_python;
  struct hotspot_layout jvm;
  struct python_layout python;
  struct thread_name_layout thread_names;
  struct thread_local_place trace_context;
};

#define SAMPLE_SIGNALLED 1    // The agent was asked for this thread's Java frames.
#define SAMPLE_IN_SYSCALL 2   // So the signal, if any, goes when the call ends.
#define SAMPLE_KERNEL_ONLY 4  // A kernel thread, or a task whose user memory is gone.
#define SAMPLE_IN_EXEC 8      // The user registers may belong to the previous program.
#define SAMPLE_HAS_STACK 16   // A walk_position and stack bytes follow the kernel frames.
#define SAMPLE_COPIED_BY_PERF \
  32  // Nothing was walked. The recorder adds the copy, which begins at sp.
#define SAMPLE_COPY_IS_PARTIAL 64  // perf's copy is full, so the stack may go on above it.
#define SAMPLE_HAS_CONTEXT 128

#define NO_EPOCH (~0ULL)
#define MAX_KERNEL_FRAMES 127
// 64 KB above sp, in whole pages.
#define MAX_STACK_PAGES 17

#define MAX_PAYLOAD_BYTES 280

// A record is: raw_frames, kernel addresses, [walk_position, stack bytes], [thread_name],
// [trace_context], [payload], and this. It comes last so that the frames can be sent from where the
// walk put them.
struct sample_record {
  __u64 time;
  __u64 weight;
  __u64 detail[2];  // The event's own.
  __u64 image;      // Differs between any two programs that one pid has run.
  __u64 epoch;      // The word at process_entry::epoch_address, or NO_EPOCH.
  __u64 user_ip;
  __u64 user_sp;
  __u64 stack_start;
  __u32 stack_size;
  __u32 pid;
  __u32 tid;
  __u32 inner_tid;     // In the thread's own PID namespace.
  __u32 thread_start;  // Tells apart two threads with one tid.
  __u32 mount_namespace;
  __u32 version;  // Of the process_entry used, or 0.
  __u16 user_depth;
  __u16 cpu;
  __u8 kernel_depth;
  __u8 stop;
  __u8 flags;
  __u8 event;
  __u16 name_size;     // Of the part of a thread_name that is sent, or 0.
  __u16 payload_size;  // Of what the event adds.
  char comm[16];
};
ABI_SIZE(struct sample_record, 128);
