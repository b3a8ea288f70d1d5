// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Takes one sample of the current task, whatever the event: walks its stacks and sends the record.
#pragma once

#include "bpf/agent_signal.h"
#include "bpf/process.h"
#include "bpf/scratch.h"
#include "bpf/tables.h"
#include "bpf/target_filter.h"
#include "bpf/trace_context.h"
#include "bpf/unwind/unwind.h"

#define RED_ZONE 128
#define EAGER_INTERVAL_NS 2000000  // Keeps a high frequency from paying for a wake-up each time.

// The verifier follows every round of a loop, so a walk is a short loop of short loops.
#define STEPS_AT_ONCE 128

WALK_FUNCTION(start_walk, struct walk* w) {
  begin_walk(w);
  return 0;
}

WALK_FUNCTION(take_step, struct walk* w) { return walk_step(w); }

WALK_FUNCTION(take_steps, struct walk* w) {
  for (__u64 i = 0; i < STEPS_AT_ONCE; i++) {
    KEEP_BOUND(i);
    if (take_step(w)) return 1;
  }
  return 0;
}

static __always_inline void walk_user_stack(struct walk* w) {
  start_walk(w);
  for (__u64 i = 0; i < MAX_STEPS / STEPS_AT_ONCE; i++) {
    KEEP_BOUND(i);
    if (take_steps(w)) return;
  }
  w->at.stop = STOP_TOO_DEEP;
}

WALK_FUNCTION(take_python_step, struct walk* w) { return python_step(w); }

WALK_FUNCTION(take_python_steps, struct walk* w) {
  for (__u64 i = 0; i < STEPS_AT_ONCE; i++) {
    KEEP_BOUND(i);
    if (take_python_step(w)) return 1;
  }
  return 0;
}

WALK_FUNCTION(walk_python_frames, struct walk* w, __u64 is_in_system_call) {
  if (!begin_python_walk(w, is_in_system_call)) return 0;
  for (__u64 i = 0; i < MAX_STEPS / STEPS_AT_ONCE; i++) {
    KEEP_BOUND(i);
    if (take_python_steps(w)) return end_python_walk(w, 1);
  }
  return end_python_walk(w, 0);
}

// False for a kernel thread, and for a task whose user memory is gone.
static __always_inline int read_user_registers(struct saved_registers* regs,
                                               struct task_struct* task) {
  return READ(task, mm) && !(READ(task, flags) & PF_KTHREAD) &&
         !bpf_probe_read_kernel(regs, sizeof(*regs), user_registers_of(task)) && regs->ip != 0;
}

// Returns the reason if there is no user stack to walk.
static __always_inline int load_user_registers(struct scratch* s, struct task_struct* task,
                                               int in_kernel) {
  struct saved_registers* regs = &s->registers;
  if (!read_user_registers(regs, task)) {
    s->sample.flags |= SAMPLE_KERNEL_ONLY;
    return STOP_ROOT;
  }
  if (!CAN_WALK_MODE(regs->mode)) return STOP_UNSUPPORTED_RULE;
  number_registers(s->walk.at.gpr, regs);
  start_at_registers(&s->walk.at, regs->ip, THREAD_POINTER(task));
  s->walk.at.is_32_bit = !IS_64_BIT_MODE(regs->mode);
  s->sample.user_ip = regs->ip;
  s->sample.user_sp = regs->sp;
  if (in_kernel && IS_IN_SYSTEM_CALL(task, regs)) s->sample.flags |= SAMPLE_IN_SYSCALL;
  return STOP_NONE;
}

static __always_inline void use_process(struct scratch* s, const struct process_entry* process) {
  struct walk* w = &s->walk;
  s->sample.version = process->version;
  w->has_jvm = process->has_jvm;
  w->has_python = process->has_python;
  if (w->has_python) bpf_probe_read_kernel(&w->cpython, sizeof(w->cpython), &process->python);
  w->first_mapping = process->first_mapping;
  w->mappings = process->mappings;
  w->process_key = process->process_key;
  if (!w->has_jvm) {
    w->tables_version = process->version;
    return;
  }
  if (w->tables_version != process->version) {
    bpf_probe_read_kernel(&w->jvm, sizeof(w->jvm), &process->jvm);
    bpf_probe_read_kernel(&s->name_layout, sizeof(s->name_layout), &process->thread_names);
    w->tables_version = process->version;
  }
  if (process->epoch_address && read_user(w, &s->sample.epoch, 8, process->epoch_address)) {
    s->sample.epoch = NO_EPOCH;
  }
}

// The host can do the native walk of a process that is new, but not read its Python frames.
static __always_inline void use_parents_python(struct scratch* s,
                                               const struct process_entry* parent) {
  struct walk* w = &s->walk;
  w->has_python = parent != NULL;
  if (!parent) return;
  bpf_probe_read_kernel(&w->cpython, sizeof(w->cpython), &parent->python);
  w->process_key = s->sample.image;
  note_registers(w);
}

// Now, since a thread may have another name for each request that it serves.
__noinline int read_java_name(__u32 slot) {
  struct scratch* s = element_at(&scratches, slot);
  if (config.copies_by_perf || !s || !s->walk.has_jvm || !s->walk.jvm.thread.slot) return 0;
  const __u64 thread = read_number(NULL, s->walk.at.thread_pointer + s->walk.jvm.thread.slot, 8);
  read_thread_name(NULL, &s->name_layout, thread, &s->name);
  if (s->name.header.is_known) {
    s->sample.name_size = sizeof(s->name.header) + ((s->name.header.size + 7) & ~7);
  }
  return 0;
}

__noinline int read_context(__u32 slot) {
  struct scratch* s = element_at(&scratches, slot);
  if (config.copies_by_perf || !s) return 0;
  if (read_trace_context(NULL, &s->context_place, s->walk.at.thread_pointer, &s->context)) {
    s->sample.flags |= SAMPLE_HAS_CONTEXT;
  }
  return 0;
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
__noinline int copy_stack(__u32 slot, __u64 main_stack_top) {
  struct scratch* s = element_at(&scratches, slot);
  if (!s) return 0;
  char* out = after_frames(s, s->sample.kernel_depth);
  bpf_probe_read_kernel(out, sizeof(struct walk_position), &s->walk.at);
  out += sizeof(struct walk_position);
  s->sample.flags |= SAMPLE_HAS_STACK;
  if (config.copies_by_perf) return 0;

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
  return 0;
}

__noinline int send_record(__u32 slot, int urgent) {
  struct scratch* s = element_at(&scratches, slot);
  struct sampler_state* shared = element_at(&state, 0);
  if (!s || !shared) return 0;
  s->sample.user_depth = s->walk.depth;
  __u64 size = s->walk.depth * sizeof(struct raw_frame) + (__u64)s->sample.kernel_depth * 8;
  if (s->sample.flags & SAMPLE_HAS_STACK)
    size += sizeof(struct walk_position) + s->sample.stack_size;
  KEEP_BOUND(size);
  __u64 name_size = s->sample.name_size, payload_size = s->sample.payload_size;
  KEEP_BOUND(name_size);
  KEEP_BOUND(payload_size);
  if (size > sizeof(s->walk.frames) + STACK_PARTS_BYTES || name_size > sizeof(s->name) ||
      payload_size > sizeof(s->payload)) {
    return 0;
  }
  char* record = (char*)s->walk.frames;
  if (name_size) bpf_probe_read_kernel(record + size, name_size, &s->name);
  size += name_size;
  if (s->sample.flags & SAMPLE_HAS_CONTEXT) {
    bpf_probe_read_kernel(record + size, sizeof(s->context), &s->context);
    size += sizeof(s->context);
  }
  if (payload_size) bpf_probe_read_kernel(record + size, payload_size, s->payload);
  size += payload_size;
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
  __u64 time;  // 0 if the event has not read the clock.
  __u64 weight;
  __u64 detail[2];
  __u32 level;         // As admit() gave it.
  __u16 payload_size;  // Of what the event has put into the scratch space.
  __u8 event;
  __u8 in_kernel;   // So there is a kernel stack.
  __u8 may_signal;  // Only where the thread goes straight back to the sampled code.
};

// Returns whether the record is to have a walk_position.
static __always_inline int settle_walk(struct scratch* s) {
  struct walk* w = &s->walk;
  s->sample.stop = w->at.stop;
  const int is_replay_case = w->at.stop != STOP_NEEDS_TABLE;
  if (is_replay_case && (!config.copy_cut_stacks || w->at.stop == STOP_ROOT)) return 0;
  // Stack copies take only the first half of the ring, so that they never cost a sample.
  if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 2) return 0;
  if (is_replay_case) {
    bpf_probe_read_kernel(&w->at, sizeof(w->at), &s->top);
    w->depth = 0;
  }
  return 1;
}

// Likewise.
static __always_inline int walk_in_kernel(struct scratch* s, struct task_struct* task, __u32 level,
                                          const struct process_entry* process) {
  struct walk* w = &s->walk;
  if (process) {
    use_process(s, process);
    read_java_name(w->slot);
    if (process->trace_context.is_known) {
      s->context_place = process->trace_context;
      read_context(w->slot);
    }
    if (config.copy_cut_stacks) bpf_probe_read_kernel(&s->top, sizeof(s->top), &w->at);
    walk_user_stack(w);
  } else {
    use_parents_python(s, find_forked_python(task, level));
  }
  const int wants_copy = settle_walk(s);
  if (w->has_python) walk_python_frames(w, s->sample.flags & SAMPLE_IN_SYSCALL);
  return wants_copy;
}

// Likewise. The recorder knows the copy by its time.
static __always_inline int copy_by_perf(struct scratch* s, void* context) {
  if (bpf_perf_event_output(context, &perf_copies, BPF_F_CURRENT_CPU, &s->sample.time, 8)) {
    s->sample.stop = STOP_UNREADABLE_STACK;
    return 0;
  }
  s->sample.flags |= SAMPLE_COPIED_BY_PERF;
  return 1;
}

// `s` is claimed, and `task` is the current one.
static __always_inline void capture_into(struct scratch* s, void* context, struct task_struct* task,
                                         const struct capture_request* request) {
  struct sampler_state* shared = element_at(&state, 0);
  if (!shared) return;
  struct sample_record* sample = &s->sample;
  struct walk* w = &s->walk;
  __builtin_memset(sample, 0, sizeof(*sample));
  sample->time = request->time ? request->time : bpf_ktime_get_ns();
  sample->weight = request->weight;
  sample->epoch = NO_EPOCH;
  sample->event = request->event;
  sample->detail[0] = request->detail[0];
  sample->detail[1] = request->detail[1];
  sample->payload_size = request->payload_size;
  sample->cpu = bpf_get_smp_processor_id();
  describe_task(sample, task, request->level);

  w->depth = 0;
  w->java_frames = 0;
  w->max_depth = config.max_depth;
  sample->stop = load_user_registers(s, task, request->in_kernel);
  struct process_entry* process = NULL;
  int wants_copy = 0;
  if (sample->stop == STOP_NONE) {
    process = find_process(task, sample->pid);
    w->at.stop = STOP_NEEDS_TABLE;
    wants_copy = config.copies_by_perf ? copy_by_perf(s, context)
                                       : walk_in_kernel(s, task, request->level, process);
  }
  // A sample with a weight must still count, but a tick without its stack says nothing.
  if (config.copies_by_perf && sample->stop == STOP_UNREADABLE_STACK && request->weight == 0) {
    COUNT(ring_full);
    return;
  }
  if (process && request->may_signal &&
      signal_agent(task, process, sample, shared, w->java_frames != 0)) {
    sample->flags |= SAMPLE_SIGNALLED;
  }
  if (request->in_kernel) {
    const long bytes = bpf_get_stack(context, after_frames(s, 0), KERNEL_STACK_BYTES, 0);
    if (bytes > 0) sample->kernel_depth = (__u64)bytes / 8;
  }
  if (wants_copy) copy_stack(w->slot, READ(task, mm, start_stack));
  const int is_eager = process && sample->time < process->eager_until &&
                       sample->time > shared->reader_asleep + EAGER_INTERVAL_NS;
  send_record(w->slot, (wants_copy && !config.copies_by_perf) || is_eager);
}

static __always_inline void capture(void* context, struct task_struct* task,
                                    const struct capture_request* request) {
  struct scratch* s = claim_scratch(0);
  if (!s) return;
  capture_into(s, context, task, request);
  release_scratch(s);
}
