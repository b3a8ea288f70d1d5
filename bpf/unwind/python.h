// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Lists a thread's Python frames, after its native ones. They are on the heap and soon gone, so
// this does not wait for the native walk to be finished. The recorder puts them in their places.
#pragma once

#include "bpf/unwind/python_frames.h"

#define CACHED_PYTHON_THREADS 2048
#define GIL_BYTES_FROM_HOLDER 200
#define FUTEX_PRIVATE_WAIT 128
#define MUSL_WAITER_BARRIER 2

#ifdef __bpf__

// Each is a PyThreadState*, and only a hint.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, CACHED_PYTHON_THREADS);
  __type(key, __u32);
  __type(value, __u64);
} python_threads SEC(".maps");

WALK_INLINE __u64* cached_python_thread(struct walk* w) {
  const __u32 index =
      mix_into(mix_into(0, w->process_key), w->at.thread_pointer) % CACHED_PYTHON_THREADS;
  return bpf_map_lookup_elem(&python_threads, &index);
}

#else

WALK_INLINE __u64* cached_python_thread(struct walk* w) {
  (void)w;
  return 0;
}

#endif

// Before the native walk.
WALK_INLINE void note_registers(struct walk* w) {
  struct python_scratch* s = &w->python;
  const __u64* gpr = w->at.gpr;
  s->met_interpreter = s->prologue_sp = s->evaluator_sp = s->callee_sp = 0;
  s->futex = gpr[REG_FIRST_ARGUMENT];
  s->waits_for_musl_signal = w->cpython.has_musl &&
                             (__u32)gpr[REG_SECOND_ARGUMENT] == FUTEX_PRIVATE_WAIT &&
                             (__u32)gpr[REG_THIRD_ARGUMENT] == MUSL_WAITER_BARRIER;
}

// For each native frame, from the leaf on.
WALK_INLINE void note_native_frame(struct walk* w, __u64 pc) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (s->evaluator_sp) return;
  if (pc - layout->code_begin >= layout->code_size) {
    s->callee_sp = w->at.regs.sp;
    return;
  }
  // That futex is in the frame of pthread_cond_timedwait, which Python calls only for the GIL.
  if (!s->met_interpreter && s->futex - s->callee_sp >= w->at.regs.sp - s->callee_sp)
    s->waits_for_musl_signal = 0;
  s->met_interpreter = 1;
  if (pc - layout->evaluator < layout->prologue_size) {
    s->prologue_sp = w->at.regs.sp;
  } else if (pc - layout->evaluator < layout->evaluator_size ||
             pc - layout->cold_part < layout->cold_part_size) {
    s->evaluator_sp = w->at.regs.sp;
  }
}

// Differs from any earlier one if code may have taken the place of other code. 0 if that is
// unknown.
WALK_INLINE __u64 read_code_epoch(struct walk* w) {
  const __u64 interpreter = w->python.interpreter;
  const __u64 offset = w->cpython.interpreter.code_counter;
  const __u64 counter = offset ? interpreter + offset : w->cpython.shared_code_counter;
  const __u64 count = counter ? user_number(w, counter, 4) : 0;
  return count ? mix_into(mix_into(mix_into(0, w->process_key), interpreter), count) : 0;
}

// Goes to the thread state's innermost frame, if it is the sampled thread's and has one.
WALK_FUNCTION(enter_python_thread, struct walk* w, __u64 thread) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  s->next_thread = 0;
  if (read_python_fields(w, thread, 0, layout->thread.id + 8) ||
      python_field(s->fields, layout->thread.interpreter) != s->interpreter) {
    return 0;
  }
  if (IS_THREAD_AT(python_field(s->fields, layout->thread.id), w->at.thread_pointer)) {
    s->cframe = python_field(s->fields, layout->thread.frame);
    // A _PyCFrame that is not filled in yet is passed over. Each evaluator has one in the same
    // place.
    if (layout->cframe.previous && s->prologue_sp &&
        s->cframe - s->prologue_sp < s->evaluator_sp - s->prologue_sp) {
      s->cframe = s->evaluator_sp ? s->evaluator_sp + (s->cframe - s->prologue_sp) : 0;
    }
    s->frame = layout->cframe.previous ? user_word(w, s->cframe + layout->cframe.frame) : s->cframe;
    if (s->frame) {
      s->code_epoch = read_code_epoch(w);
      return 1;
    }
  }
  s->next_thread = python_field(s->fields, layout->thread.next);
  return 0;
}

// The newest interpreter comes first. A thread that has frames in two has entered that one last.
WALK_FUNCTION(step_python_threads, struct walk* w) {
  struct python_scratch* s = &w->python;
  __u64* cached = cached_python_thread(w);
  const __u64 thread = s->next_thread;
  if (thread) {
    if (enter_python_thread(w, thread) && cached) *cached = thread;
    return 0;
  }
  if (!s->next_interpreter) return 1;
  s->interpreter = s->next_interpreter;
  s->next_interpreter = user_word(w, s->interpreter + w->cpython.interpreter.next);
  if (s->next_interpreter) s->flags |= PYTHON_MAY_LACK_SOME;
  if (!cached || !*cached || !enter_python_thread(w, *cached)) {
    s->next_thread = user_word(w, s->interpreter + w->cpython.interpreter.threads);
  }
  return 0;
}

// Notes whether the thread's system call is on the GIL of its present interpreter.
WALK_FUNCTION(check_for_gil, struct walk* w) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (!s->futex || !s->interpreter) return 0;
  const __u64 gil = layout->shared_gil ? layout->shared_gil
                                       : user_word(w, s->interpreter + layout->interpreter.gil);
  const __u64 holder = gil + layout->gil_holder;
  const int is_on_stack = s->waits_for_musl_signal && s->met_interpreter;
  if (!gil || (s->futex - holder >= GIL_BYTES_FROM_HOLDER && !is_on_stack)) return 0;
  s->flags |= PYTHON_AT_GIL;
  s->gil_holder = user_word(w, user_word(w, holder) + layout->thread.id);
  return 0;
}

// After the native walk. False if the thread can have no Python frames.
WALK_FUNCTION(begin_python_walk, struct walk* w, __u64 is_in_system_call) {
  struct python_scratch* s = &w->python;
  if (!w->cpython.interpreters || (!s->met_interpreter && w->at.stop == STOP_ROOT)) return 0;
  s->next_interpreter = user_word(w, w->cpython.interpreters);
  s->next_thread = s->frame = s->interpreter = s->globals = s->code = s->file = s->gil_holder = 0;
  s->last_frame = w->window_size = 0;
  if (!is_in_system_call) s->futex = 0;
  s->flags = 0;
  w->max_depth = w->depth + w->max_depth < MAX_FRAMES ? w->depth + w->max_depth : MAX_FRAMES;
  return w->depth < w->max_depth;
}

// Non-zero when there is no more to read.
WALK_INLINE int python_step(struct walk* w) {
  if (w->python.frame) return step_python_frames(w);
  if (!w->python.next_thread) check_for_gil(w);
  return step_python_threads(w);
}

WALK_FUNCTION(end_python_walk, struct walk* w, __u64 has_ended) {
  if (w->python.frame) check_for_gil(w);
  const __u32 flags = w->python.flags | (has_ended ? 0 : PYTHON_UNREADABLE);
  return emit_frame(w, FRAME_PYTHON_THREAD, flags, w->at.thread_pointer, w->python.gil_holder);
}
