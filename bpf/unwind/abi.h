// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Records and map values that the BPF programs and the recorder share.
#pragma once

#include <linux/types.h>

#include "bpf/unwind/architecture.h"

#ifdef __cplusplus
#define ABI_SIZE(type, size) static_assert(sizeof(type) == (size))
#else
#define ABI_SIZE(type, size) _Static_assert(sizeof(type) == (size), #type)
#endif

// Why a walk ended. Everything after STOP_ROOT cuts the stack, and the user sees the reason.
enum stop_reason {
  STOP_NONE,         // Still walking.
  STOP_ROOT,         // The thread's first frame.
  STOP_NEEDS_TABLE,  // The kernel side lacks a table: the host can finish the walk.
  STOP_NO_TABLE,
  STOP_UNSUPPORTED_RULE,
  STOP_UNREADABLE_STACK,
  STOP_BAD_FRAME,
  STOP_TOO_DEEP,
  STOP_NO_MAPPING,
  STOP_GOROUTINE,  // Go is on its system stack, and the way back to the goroutine is not known.
  STOP_JAVA_OFF,   // Generated code, in a JVM that is not being walked.
  STOP_JAVA_UNKNOWN_CODE,  // In the code cache, but in no live blob.
  STOP_JAVA_TOP_FRAME,     // No rule found the caller of a half-built frame.
  STOP_JAVA_BAD_FRAME,
  STOP_JAVA_FROZEN_FRAMES,  // A virtual thread's frames on the heap could not be followed.
};

enum raw_frame_kind {
  FRAME_NATIVE,       // address: pc. detail: sp, in a process with Python.
  FRAME_INTERPRETED,  // address: Method*. detail: bytecode pointer, or 0 if there is none.
  FRAME_COMPILED,     // address: nmethod. detail: compile id << 32 | pc - code begin.
  FRAME_STUB,         // address: pc. detail: its CodeBlob, or 0 in the interpreter.
  FRAME_GAP,          // Native frames are missing here. detail: the stop_reason.
  FRAME_NAMED,        // address: a FrameId. Only the recorder makes these.
  // The rest are read from the heap, and follow all those of the stack. The innermost come first.
  FIRST_HEAP_FRAME,
  FRAME_PYTHON = FIRST_HEAP_FRAME,  // address: its code, or 0 for any. detail: see python_layout.h.
  FRAME_PYTHON_GLOBALS,             // address: those of the frames that follow.
  FRAME_PYTHON_CALL,    // Ends the frames that one native frame runs. address: within that frame.
  FRAME_PYTHON_THREAD,  // The last. address: the thread pointer. detail: the GIL's holder.
};

// The pc is an interrupted instruction, not a return address.
#define FRAME_EXACT_PC 1
// A compiled frame in its prologue or epilogue: only the outer method applies.
#define FRAME_OUTER_ONLY 2
#define FRAME_TRAMPOLINE 4  // One of Python's.

struct raw_frame {
  __u64 address : 56;
  __u64 kind : 4;
  __u64 flags : 4;
  __u64 detail;
};
ABI_SIZE(struct raw_frame, 16);

// Physical frames: inlined ones come on top. A power of two, so that a mask bounds an index.
#define MAX_FRAMES 4096
#define DEFAULT_MAX_FRAMES 2048

// How to find the canonical frame address (CFA): the caller's sp.
enum cfa_rule {
  CFA_UNSUPPORTED,
  CFA_NO_TABLE,  // Frame pointers are the only way on.
  CFA_ROOT,
  CFA_REGISTER,  // register + offset.
  CFA_INDIRECT,  // [register + offset] + addend: functions that realign their stack.
  CFA_PLT,       // sp + offset, and a word more from `addend` bytes into a 16-byte entry.
  CFA_UNKNOWN,   // There is no table, and the instructions leave it in doubt.
  CFA_SIGNAL,    // The signal trampoline. In 32-bit code, the interrupted sp is at sp + offset.
  // Go's runtime has changed stacks in this function. go_x86.h says what the other fields hold.
  CFA_GO_CALL,      // To the system stack, and it will return.
  CFA_GO_YIELD,     // Likewise, but it has saved the goroutine for the scheduler.
  CFA_GO_CALLBACK,  // From C to a goroutine.
};

enum rule_flag {
  RULE_FP_FROM_FP = 1,  // fp_offset counts from fp itself.
  RULE_FP_LOST = 2,     // The function has not kept its caller's fp.
  RULE_32_BIT = 4,
  RULE_OTHER_STACK = 8,     // The caller's frame may lie anywhere.
  RULE_AFTER_CLONE = 16,    // The new thread, whose result is 0, has no caller.
  RULE_GO_SCHEDULER = 32,   // The function has put aside the goroutine that called.
  RULE_GO_PREEMPTION = 64,  // The return address is that of an interrupted instruction.
  RULE_TRAMPOLINE = 128,    // It is one of Python's. With CFA_NO_TABLE, it may be.
};

#define NO_REGISTER 0xff

// An offset of 0 means that the register still has the caller's value.
struct unwind_rule {
  __s32 cfa_offset;
  __s16 cfa_addend;  // On arm64, the pages by which all saved registers lie lower.
  __s16 fp_offset;   // From the CFA.
  __s16 bx_offset;
  __u8 cfa;  // enum cfa_rule.
  __u8 cfa_register;
  __u8 flags;            // enum rule_flag.
  __u8 return_register;  // vfork and arm64's leaves keep their return address in one.
  __s16 return_offset;  // Otherwise it is this far from the CFA on arm64, and just below it on x86.
};
ABI_SIZE(struct unwind_rule, 16);

// Tables are compiled on demand, for one chunk of a file at a time, so that only sampled code costs
// time and memory. They lie in 32-bit cells. A file's directory has a cell per chunk: 0, or the
// index of a row count that is followed by sorted rows of `offset in chunk << 16 | rule number`.
#define CHUNK_SHIFT 13
#define CHUNK_BYTES (1U << CHUNK_SHIFT)
#define CELLS_PER_PAGE 1024
#define TABLE_PAGES 1536
#define MAX_RULES 16384
#define MAX_MAPPINGS 32768

struct table_page {
  __u32 cells[CELLS_PER_PAGE];
};

// Values of code_mapping::directory that are no cell index.
enum {
  DIRECTORY_MISSING,
  DIRECTORY_FRAME_POINTERS,
  DIRECTORY_TRAMPOLINES,  // Frame pointers, but for those of Python.
  DIRECTORY_UNWALKED_JAVA,
  DIRECTORY_UNREADABLE_FILE,
  FIRST_DIRECTORY,
};

struct code_mapping {
  __u64 start;
  __u64 end;
  __u64 file_offset;
  __u32 directory;
  __u32 chunks;
};
ABI_SIZE(struct code_mapping, 32);
