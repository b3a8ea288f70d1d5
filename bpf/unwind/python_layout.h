// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Where CPython keeps what a walk reads. symbolizer/python/releases.cpp has the numbers.
#pragma once

#include <linux/types.h>

// How to tell which frames one call of _PyEval_EvalFrameDefault is running.
enum python_calls {
  PYTHON_CALL_PER_FRAME,     // Each frame has a call of its own.
  PYTHON_ENTRY_IS_FLAGGED,   // The outermost has `is_entry`.
  PYTHON_ENTRY_IS_OWN_FRAME  // A frame with no code of the user's comes before them.
};

// The small numbers are offsets. One that a release lacks is 0.
struct python_layout {
  __u64 code_begin;  // Of the file that holds the interpreter.
  __u64 code_size;
  __u64 evaluator, cold_part;  // _PyEval_EvalFrameDefault, and what the compiler moved out of it.
  __u32 evaluator_size, cold_part_size;
  __u32 prologue_size;        // In there it links its _PyCFrame to the thread, and fills that in.
  __u64 interpreters;         // The address of the pointer to the first. 0 for an unknown release.
  __u64 shared_gil;           // Its address, until each interpreter had one.
  __u64 shared_code_counter;  // Likewise. It rises when code is made, or when code is freed.
  struct {
    __u16 next, threads, gil, code_counter;
  } interpreter;
  struct {
    __u8 next, interpreter, id, frame;
  } thread;
  struct {
    __u8 frame, previous;  // The second is 0 where the thread points straight at its frame.
  } cframe;
  struct {
    __u8 previous, code, globals, instruction, owner, bytecode_copy, size;
  } frame;
  struct {
    __u8 first_line, file, name, line_table, bytecode, bytecode_copies;
  } code;
  struct {
    __u8 length, ascii_data, other_data, kind_shift;
  } text;
  __u8 gil_holder;
  __u8 has_musl;
  __u8 calls;         // enum python_calls.
  __u8 prints_names;  // Its code objects have no serial number.
};

#define PYTHON_FIELD_WORDS 32
#define PYTHON_TEXT_WORDS 32  // A name or a path is known by its last 256 bytes.
#define PYTHON_TEXT_BUFFER_WORDS 64

// In the detail of a FRAME_PYTHON, below the code's fingerprint.
#define PYTHON_INSTRUCTION_BITS 24
#define PYTHON_NO_INSTRUCTION ((1U << PYTHON_INSTRUCTION_BITS) - 1)

// Flags of a FRAME_PYTHON_THREAD.
#define PYTHON_AT_GIL 1         // It is in a system call on the GIL.
#define PYTHON_TOO_DEEP 2       // Its outer frames are left out.
#define PYTHON_UNREADABLE 4     // Likewise, and the last ones may be none of its frames.
#define PYTHON_MAY_LACK_SOME 8  // There are several interpreters, whose threads may have other ids.

// pthread_self() is the thread pointer, or lies just below it.
#define IS_THREAD_AT(ident, thread_pointer) ((thread_pointer) - (ident) < 4096)

struct python_scratch {
  __u64 next_interpreter, next_thread, cframe, frame;  // What is still to be read.
  __u64 interpreter;                                   // The thread's, or else the main one.
  __u64 globals, code, code_print, file, file_print;   // Of the frame before.
  __u64 last_frame;
  __u64 code_epoch;
  __u64 futex;         // The first argument of the system call that the thread is in, or 0.
  __u64 callee_sp;     // Of the last native frame outside the interpreter.
  __u64 gil_holder;    // Its pthread_self().
  __u64 prologue_sp;   // If the thread is in the evaluator's prologue, or else 0.
  __u64 evaluator_sp;  // Of the innermost evaluator that is past that, or 0.
  __u32 flags;
  __u16 met_interpreter;  // The native walk did.
  __u8 trampoline_has_fp;
  __u8 waits_for_musl_signal;
  __u64 fields[PYTHON_FIELD_WORDS];
  __u64 text[PYTHON_TEXT_BUFFER_WORDS];
};
