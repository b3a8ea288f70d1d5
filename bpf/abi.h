// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Records and map values that the BPF programs and the recorder share.
#pragma once

#include <linux/types.h>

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
  STOP_JAVA_OFF,           // Generated code, in a JVM that is not being walked.
  STOP_JAVA_UNKNOWN_CODE,  // In the code cache, but in no live blob.
  STOP_JAVA_TOP_FRAME,     // No rule found the caller of a half-built frame.
  STOP_JAVA_BAD_FRAME,
  STOP_JAVA_FROZEN_FRAMES,  // A virtual thread's frames on the heap could not be followed.
};

enum raw_frame_kind {
  FRAME_NATIVE,       // address: pc.
  FRAME_INTERPRETED,  // address: Method*. detail: bytecode pointer, or 0 if there is none.
  FRAME_COMPILED,     // address: nmethod. detail: compile id << 32 | pc - code begin.
  FRAME_STUB,         // address: pc. detail: its CodeBlob, or 0 in the interpreter.
  FRAME_GAP,          // Native frames are missing here. detail: the stop_reason.
};

// The pc is an interrupted instruction, not a return address.
#define FRAME_EXACT_PC 1
// A compiled frame in its prologue or epilogue: only the outer method applies.
#define FRAME_OUTER_ONLY 2

struct raw_frame {
  __u64 address : 56;
  __u64 kind : 4;
  __u64 flags : 4;
  __u64 detail;
};
ABI_SIZE(struct raw_frame, 16);

// The interrupted registers, by DWARF number.
enum user_register {
  REG_AX,
  REG_DX,
  REG_CX,
  REG_BX,
  REG_SI,
  REG_DI,
  REG_BP,
  REG_SP,
  REG_8,
  REG_9,
  REG_10,
  REG_11,
  REG_12,
  REG_13,
  REG_14,
  REG_15,
  USER_REGISTERS,
};

// Physical frames: inlined ones come on top. A power of two, so that a mask bounds an index.
#define MAX_FRAMES 2048
