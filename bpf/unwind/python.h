// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Lists a thread's Python frames, after its native ones. They are on the heap and soon gone, so
// this does not wait for the native walk to be finished. The recorder puts them in their places.
#pragma once

#include "bpf/unwind/primitives.h"
#include "bpf/unwind/python_print.h"

#define CACHED_PYTHON_THREADS 2048
#define FIRST_ENTRY_OWNER 3  // FRAME_OWNED_BY_CSTACK, and from 3.14 FRAME_OWNED_BY_INTERPRETER.
#define GIL_BYTES_FROM_HOLDER 200
#define SHORT_TEXT_BYTES 128  // With the header. Most names are no longer.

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

// For each native frame, from the leaf on.
WALK_INLINE void note_native_frame(struct walk* w, __u64 pc) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (s->evaluator_sp || pc - layout->code_begin >= layout->code_size) return;
  s->met_interpreter = 1;
  if (pc - layout->evaluator < layout->prologue_size) {
    s->prologue_sp = w->at.regs.sp;
  } else if (pc - layout->evaluator < layout->evaluator_size) {
    s->evaluator_sp = w->at.regs.sp;
  }
}

// Reads bytes `from` to `to` of a structure to the same place in w->python.fields.
WALK_INLINE int read_python_fields(struct walk* w, __u64 address, __u64 from, __u64 to) {
  __u64 index = from / 8 % (PYTHON_FIELD_WORDS / 2), size = to - index * 8;
  KEEP_BOUND(index);
  KEEP_BOUND(size);
  // The verifier takes the scratch space as one, so `text` may count as room.
  if (index >= PYTHON_FIELD_WORDS / 2 || size > sizeof(w->python.fields)) return 1;
  return read_user(w, &w->python.fields[index], size, address + index * 8);
}

// Leaves the last place for FRAME_PYTHON_THREAD. Non-zero if there is no other.
WALK_INLINE int emit_python(struct walk* w, __u32 kind, __u64 address, __u64 detail) {
  if (w->depth + 1 < w->max_depth) return emit_frame(w, kind, 0, address, detail);
  w->python.flags |= PYTHON_TOO_DEEP;
  return 1;
}

WALK_INLINE int stop_at_unreadable(struct walk* w) {
  w->python.flags |= PYTHON_UNREADABLE;
  return 1;
}

// Sets w->python.text_print.
WALK_FUNCTION(print_python_text, struct walk* w, __u64 address) {
  __u64* words = w->python.text;
  w->python.text_print = 0;
  __u64 known = PAGE_BYTES - address % PAGE_BYTES;
  if (known > SHORT_TEXT_BYTES) known = SHORT_TEXT_BYTES;
  if (known < w->cpython.text.ascii_data) known = w->cpython.text.ascii_data;
  KEEP_BOUND(known);
  if (known > SHORT_TEXT_BYTES || read_user(w, words, known, address)) return 0;
  const struct python_text text = python_text_of(&w->cpython, words);
  __u64 first = text.data / 8, size = text.size;
  if (text.data + size > known) {
    KEEP_BOUND(size);
    if (size > PYTHON_TEXT_WORDS * 8) size = PYTHON_TEXT_WORDS * 8;
    if (read_user(w, words, size, address + text.data + text.size - size)) return 0;
    first = 0;
  }
  w->python.text_print = print_of_text(words, first, size);
  return 0;
}

// Sets w->python.code_print. Non-zero on failure.
WALK_FUNCTION(print_python_code, struct walk* w, __u64 code) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (read_python_fields(w, code, layout->code.first_line, layout->code.line_table + 8)) return 1;
  s->code = code;
  s->code_print = print_of_code(layout, s->fields);
  if (!layout->prints_names) return 0;
  const __u64 file = python_field(s->fields, layout->code.file);
  if (file != s->file) {
    print_python_text(w, file);
    s->file = file;
    s->file_print = s->text_print;
  }
  print_python_text(w, python_field(s->fields, layout->code.name));
  s->code_print = print_with_names(s->code_print, s->text_print, s->file_print);
  return 0;
}

// Of the frame in w->python.fields: f_lasti, or else how many instructions into the code it is.
WALK_FUNCTION(python_instruction, struct walk* w, __u64 code) {
  const struct python_layout* layout = &w->cpython;
  __s64 index = (__s64)python_field(w->python.fields, layout->frame.instruction);
  if (layout->calls == PYTHON_CALL_PER_FRAME) {
    index = (__s32)index;
  } else {
    __u64 bytecode = code + layout->code.bytecode;
    // Without the GIL, each thread specialises a copy of its own.
    const __u32 copy = python_field(w->python.fields, layout->frame.bytecode_copy);
    if (layout->frame.bytecode_copy && copy) {
      bytecode = user_word(w, user_word(w, code + layout->code.bytecode_copies) + 8 + copy * 8ULL);
    }
    index = (index - (__s64)bytecode) >> 1;
  }
  if (index == -1) return 0;  // It has not begun.
  return (__u64)index < PYTHON_NO_INSTRUCTION ? (int)index : (int)PYTHON_NO_INSTRUCTION;
}

// Ends the frames of one call of the interpreter. `entry` is its outermost.
WALK_FUNCTION(leave_python_call, struct walk* w, __u64 entry) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (emit_python(w, FRAME_PYTHON_CALL, layout->cframe.previous ? s->cframe : entry, 0)) return 1;
  if (!layout->cframe.previous) return 0;
  // While a call begins, its own link to the caller's frame may not be written yet.
  s->cframe = user_word(w, s->cframe + layout->cframe.previous);
  s->frame = user_word(w, s->cframe + layout->cframe.frame);
  return 0;
}

WALK_FUNCTION(step_python_frame, struct walk* w) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  const __u64 frame = s->frame;
  if (read_python_fields(w, frame, 0, layout->frame.size)) return stop_at_unreadable(w);
  s->frame = python_field(s->fields, layout->frame.previous);
  const __u8 owner = python_field(s->fields, layout->frame.owner);
  if (layout->calls == PYTHON_ENTRY_IS_OWN_FRAME && owner >= FIRST_ENTRY_OWNER) {
    return leave_python_call(w, frame);
  }
  const __u64 globals = python_field(s->fields, layout->frame.globals);
  if (globals != s->globals && emit_python(w, FRAME_PYTHON_GLOBALS, globals, 0)) return 1;
  s->globals = globals;
  const __u64 code = python_field(s->fields, layout->frame.code) & ~7ULL;  // 3.14 tags it.
  const __u64 instruction = (__u32)python_instruction(w, code);
  if ((code != s->code || !code) && print_python_code(w, code)) return stop_at_unreadable(w);
  const __u64 detail = s->code_print << PYTHON_INSTRUCTION_BITS | instruction;
  if (emit_python(w, FRAME_PYTHON, code, detail)) return 1;
  return layout->calls == PYTHON_ENTRY_IS_FLAGGED && owner ? leave_python_call(w, frame) : 0;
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
    if (s->frame) return 1;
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
  if (!cached || !*cached || !enter_python_thread(w, *cached)) {
    s->next_thread = user_word(w, s->interpreter + w->cpython.interpreter.threads);
  }
  return 0;
}

// Notes whether the thread's system call is on the GIL of its present interpreter.
WALK_FUNCTION(check_for_gil, struct walk* w) {
  const struct python_layout* layout = &w->cpython;
  struct python_scratch* s = &w->python;
  if (!s->first_argument || !s->interpreter) return 0;
  const __u64 gil = layout->shared_gil ? layout->shared_gil
                                       : user_word(w, s->interpreter + layout->interpreter.gil);
  const __u64 holder = gil + layout->gil_holder;
  if (!gil || s->first_argument - holder >= GIL_BYTES_FROM_HOLDER) return 0;
  s->flags |= PYTHON_AT_GIL;
  s->gil_holder = user_word(w, user_word(w, holder) + layout->thread.id);
  return 0;
}

// After the native walk. False if the thread can have no Python frames.
WALK_FUNCTION(begin_python_walk, struct walk* w, __u64 first_argument) {
  struct python_scratch* s = &w->python;
  if (!w->cpython.interpreters || (!s->met_interpreter && w->at.stop == STOP_ROOT)) return 0;
  s->next_interpreter = user_word(w, w->cpython.interpreters);
  s->next_thread = s->frame = s->interpreter = s->globals = s->code = s->file = s->gil_holder = 0;
  s->first_argument = first_argument;
  s->flags = 0;
  w->max_depth = w->depth + w->max_depth < MAX_FRAMES ? w->depth + w->max_depth : MAX_FRAMES;
  return w->depth < w->max_depth;
}

// Non-zero when there is no more to read.
WALK_INLINE int python_step(struct walk* w) {
  if (w->python.frame) return step_python_frame(w);
  if (!w->python.next_thread) check_for_gil(w);
  return step_python_threads(w);
}

WALK_FUNCTION(end_python_walk, struct walk* w, __u64 has_ended) {
  if (w->python.frame) check_for_gil(w);
  const __u32 flags = w->python.flags | (has_ended ? 0 : PYTHON_UNREADABLE);
  return emit_frame(w, FRAME_PYTHON_THREAD, flags, w->at.thread_pointer, w->python.gil_holder);
}
