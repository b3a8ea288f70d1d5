// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Takes one sample of the current task, whatever the event: walks its stacks and sends the record.
#pragma once

#include "bpf/agent_signal.h"
#include "bpf/tables.h"
#include "bpf/target_filter.h"
#include "bpf/unwind/unwind.h"

#define KERNEL_STACK_BYTES (MAX_KERNEL_FRAMES * 8)
#define STACK_COPY_BYTES (MAX_STACK_PAGES * PAGE_BYTES)
#define RED_ZONE 128
#define EAGER_INTERVAL_NS 2000000  // Keeps a high frequency from paying for a wake-up each time.

struct scratch {
  __u64 busy;  // A probe can be preempted, or hit again in an interrupt.
  struct sample_record sample;
  struct saved_registers registers;  // Here, since the BPF stack is scarce.
  struct walk_position top;
  struct walk walk;
  // The record goes on from the walk's last frame.
  char overflow[KERNEL_STACK_BYTES + sizeof(struct walk_position) + STACK_COPY_BYTES +
                sizeof(struct sample_record)];
};

// By CPU, and one map per .bpf.c file, since a tick can interrupt a probe. A per-CPU array can't
// hold values of this size.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct scratch);
} scratches SEC(".maps");

static long walk_one_step(__u32 index, struct walk** w) {
  (void)index;
  return walk_step(*w);
}

WALK_FUNCTION walk_user_stack(struct walk* w) {
  if (!w) return 0;
  begin_walk(w);
  bpf_loop(MAX_STEPS, walk_one_step, &w, 0);
  if (w->at.stop == STOP_NONE) w->at.stop = STOP_TOO_DEEP;
  return 0;
}

static __always_inline void describe_task(struct sample_record* sample, struct task_struct* task,
                                          __u32 level) {
  struct task_struct* leader = task->group_leader;
  const __u32 inner_level = task->thread_pid->level;
  sample->pid = id_at_level(leader, level);
  sample->tid = id_at_level(task, level);
  sample->inner_tid = inner_level == level ? sample->tid : id_at_level(task, inner_level);
  sample->thread_start = task->start_time;
  sample->image = leader->start_time + task->self_exec_id;
  sample->mount_namespace = task->nsproxy->mnt_ns->ns.inum;
  bpf_get_current_comm(sample->comm, sizeof(sample->comm));
  if (BPF_CORE_READ_BITFIELD(task, in_execve)) sample->flags |= SAMPLE_IN_EXEC;
}

// Returns the reason if there is no user stack to walk.
static __always_inline int load_user_registers(struct scratch* s, struct task_struct* task,
                                               int in_kernel) {
  struct saved_registers* regs = &s->registers;
  if (!task->mm || (task->flags & PF_KTHREAD) ||
      bpf_probe_read_kernel(regs, sizeof(*regs), (void*)bpf_task_pt_regs(task)) || regs->ip == 0) {
    s->sample.flags |= SAMPLE_KERNEL_ONLY;
    return STOP_ROOT;
  }
  if (!IS_64_BIT_MODE(regs->mode)) return STOP_UNSUPPORTED_RULE;
  number_registers(s->walk.at.gpr, regs);
  start_at_registers(&s->walk.at, regs->ip, THREAD_POINTER(task));
  s->sample.user_ip = regs->ip;
  s->sample.user_sp = regs->sp;
  if (in_kernel && IS_IN_SYSTEM_CALL(task, regs)) s->sample.flags |= SAMPLE_IN_SYSCALL;
  return STOP_NONE;
}

static __always_inline struct process_entry* find_process(struct task_struct* task, __u64 image,
                                                          const struct sampler_state* shared) {
  struct process_entry* process = bpf_task_storage_get(&processes, task->group_leader, NULL, 0);
  if (!process || process->generation != shared->generation) return NULL;
  if (process->image == 0) process->image = image;
  return process->image == image ? process : NULL;
}

static __always_inline void use_process(struct scratch* s, const struct process_entry* process) {
  struct walk* w = &s->walk;
  s->sample.version = process->version;
  w->has_jvm = process->has_jvm;
  w->first_mapping = process->first_mapping;
  w->mappings = process->mappings;
  w->process_key = process->process_key;
  if (!w->has_jvm) {
    w->tables_version = process->version;
    return;
  }
  if (w->tables_version != process->version) {
    bpf_probe_read_kernel(&w->jvm, sizeof(w->jvm), &process->jvm);
    w->tables_version = process->version;
  }
  if (process->epoch_address && read_user(w, &s->sample.epoch, 8, process->epoch_address)) {
    s->sample.epoch = NO_EPOCH;
  }
}

// The frames and kernel addresses come first in a record. This gives the place after them.
static __always_inline char* after_frames(struct scratch* s, __u64 kernel_depth) {
  __u64 depth = s->walk.depth;
  KEEP_BOUND(depth);
  KEEP_BOUND(kernel_depth);
  if (depth > MAX_FRAMES) depth = MAX_FRAMES;
  if (kernel_depth > MAX_KERNEL_FRAMES) kernel_depth = MAX_KERNEL_FRAMES;
  return (char*)s->walk.frames + depth * sizeof(struct raw_frame) + kernel_depth * 8;
}

// Appends the walk's position and the stack above it. A page that is not resident reads as zeros,
// which no walk gets past.
WALK_FUNCTION copy_stack(struct scratch* s, __u64 main_stack_top) {
  if (!s) return 0;
  char* out = after_frames(s, s->sample.kernel_depth);
  bpf_probe_read_kernel(out, sizeof(struct walk_position), &s->walk.at);
  out += sizeof(struct walk_position);

  const __u64 sp = s->walk.at.regs.sp;
  const __u64 start = (sp - RED_ZONE) & ~(__u64)(PAGE_BYTES - 1);
  // glibc and musl put a thread's control block at the top of its stack.
  __u64 top = s->walk.at.thread_pointer;
  if (main_stack_top - start < top - start) top = main_stack_top;
  s->sample.stack_start = start;
  for (__u32 offset = 0; offset < STACK_COPY_BYTES && offset < top - start; offset += PAGE_BYTES) {
    if (bpf_probe_read_user(out + offset, PAGE_BYTES, (void*)(start + offset)) == 0) {
      s->sample.stack_size = offset + PAGE_BYTES;
    }
  }
  s->sample.flags |= SAMPLE_HAS_STACK;
  return 0;
}

WALK_FUNCTION send_record(struct scratch* s, int urgent) {
  struct sampler_state* shared = element_at(&state, 0);
  if (!s || !shared) return 0;
  s->sample.user_depth = s->walk.depth;
  __u64 size = s->walk.depth * sizeof(struct raw_frame) + (__u64)s->sample.kernel_depth * 8;
  if (s->sample.flags & SAMPLE_HAS_STACK)
    size += sizeof(struct walk_position) + s->sample.stack_size;
  KEEP_BOUND(size);
  if (size > sizeof(s->walk.frames) + sizeof(s->overflow) - sizeof(s->sample)) return 0;
  char* record = (char*)s->walk.frames;
  __builtin_memcpy(__builtin_assume_aligned(record + (size & ~7ULL), 8), &s->sample,
                   sizeof(s->sample));

  // A wake-up costs more than a walk, so most records wait for the reader's next round.
  __u64 wake = BPF_RB_NO_WAKEUP;
  if (shared->reader_asleep &&
      (urgent || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 8)) {
    shared->reader_asleep = 0;
    wake = BPF_RB_FORCE_WAKEUP;
  }
  if (bpf_ringbuf_output(&ring, record, size + sizeof(s->sample), wake)) COUNT(ring_full);
  return 0;
}

struct capture_request {
  __u64 weight;
  __u64 detail[2];
  __u32 level;  // As admit() gave it.
  __u32 slot;   // Of the scratch space, where that is not the CPU's own.
  __u8 event;
  __u8 in_kernel;   // So there is a kernel stack.
  __u8 may_signal;  // Only where the thread goes straight back to the sampled code.
};

static __always_inline void capture_into(struct scratch* s, void* context, struct task_struct* task,
                                         const struct capture_request* request) {
  struct sampler_state* shared = element_at(&state, 0);
  if (!shared) return;
  struct sample_record* sample = &s->sample;
  struct walk* w = &s->walk;
  __builtin_memset(sample, 0, sizeof(*sample));
  sample->time = bpf_ktime_get_ns();
  sample->weight = request->weight;
  sample->epoch = NO_EPOCH;
  sample->event = request->event;
  sample->detail[0] = request->detail[0];
  sample->detail[1] = request->detail[1];
  sample->cpu = bpf_get_smp_processor_id();
  describe_task(sample, task, request->level);

  w->depth = 0;
  w->java_frames = 0;
  w->max_depth = config.max_depth;
  w->slot = request->slot ? request->slot : sample->cpu;
  w->at.stop = load_user_registers(s, task, request->in_kernel);
  struct process_entry* process = NULL;
  if (w->at.stop == STOP_NONE) {
    process = find_process(task, sample->image, shared);
    w->at.stop = STOP_NEEDS_TABLE;
  }
  if (process) {
    use_process(s, process);
    if (config.copy_cut_stacks) bpf_probe_read_kernel(&s->top, sizeof(s->top), &w->at);
    walk_user_stack(w);
  }
  sample->stop = w->at.stop;
  if (process && request->may_signal &&
      signal_agent(task, process, sample, shared, w->java_frames != 0)) {
    sample->flags |= SAMPLE_SIGNALLED;
  }

  // Stack copies take only the first half of the ring, so that they never cost a sample.
  int wants_copy = sample->stop == STOP_NEEDS_TABLE ||
                   (config.copy_cut_stacks && process && sample->stop != STOP_ROOT);
  if (wants_copy && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 2) {
    wants_copy = 0;
  }
  if (wants_copy && sample->stop != STOP_NEEDS_TABLE) {
    bpf_probe_read_kernel(&w->at, sizeof(w->at), &s->top);
    w->depth = 0;
  }
  if (request->in_kernel) {
    const long bytes = bpf_get_stack(context, after_frames(s, 0), KERNEL_STACK_BYTES, 0);
    if (bytes > 0) sample->kernel_depth = (__u64)bytes / 8;
  }
  if (wants_copy) copy_stack(s, task->mm->start_stack);
  const int is_eager = process && sample->time < process->eager_until &&
                       sample->time > shared->reader_asleep + EAGER_INTERVAL_NS;
  send_record(s, wants_copy || is_eager);
}

// `task` is the current one.
static __always_inline void capture(void* context, struct task_struct* task,
                                    const struct capture_request* request) {
  struct scratch* s = element_at(&scratches, bpf_get_smp_processor_id());
  if (!s) return;
  if (__sync_lock_test_and_set(&s->busy, 1)) {
    COUNT(scratch_busy);
    return;
  }
  capture_into(s, context, task, request);
  s->busy = 0;
}
