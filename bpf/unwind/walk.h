// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The state of one stack walk. Like all of unwind/, this is both BPF C and host C++.
#pragma once

#include "bpf/unwind/abi.h"
#include "bpf/unwind/hotspot_layout.h"
#include "bpf/unwind/python_layout.h"
#ifdef JVMBPF_ARM64
#include "bpf/unwind/arm64_path.h"
#endif

struct frame_regs {
  __u64 pc;
  __u64 sp;
  __u64 fp;
};

// Calls between Go and C can nest, and the runtime's own fields tell only of the innermost.
struct go_position {
  __u64 goroutine_sp;  // Where each stack goes on, once the walk has left it. Until then 0.
  __u64 system_sp;
  __u64 passed_scheduler;
};

// All that a walk needs to go on, so the host can finish what the kernel began.
struct walk_position {
  struct frame_regs regs;
  __u64 gpr[USER_REGISTERS];  // Valid while `interrupted`.
  __u64 bx;                   // rbx of this frame: ld.so's lazy binder keeps its frame there.
  __u64 thread_pointer;       // fsbase, or tpidr_el0.
  __u32 interrupted;       // pc is the sampled instruction, or the one that a signal interrupted.
  __u32 stop;              // enum stop_reason.
  __u32 by_frame_pointer;  // The last step followed a frame pointer.
  __u32 is_32_bit;
  struct go_position go;
  struct hotspot_position java;
};

#define STACK_WINDOW 4096

struct walk {
  struct walk_position at;
  __u32 depth;
  __u32 max_depth;
  __u64 java_frames;  // How many of the frames are Java methods.
  __u32 on_host;      // The thread has moved on: only its stack, as copied, is as it was.
  __u16 has_jvm;
  __u16 has_python;
  __u64 process_key;     // Never 0, and never the same for two process images.
  __u32 tables_version;  // These three are the kernel's way to this process's tables.
  __u32 first_mapping;
  __u32 mappings;
  __u32 slot;               // Of the scratch space that holds this walk, and of its caches.
  struct unwind_rule rule;  // Of the native frame being left.
  __u64 word;               // For small reads, since the BPF stack is scarce.
  struct hotspot_layout jvm;
  struct hotspot_scratch java;
  struct python_layout cpython;
  struct python_scratch python;
#ifdef JVMBPF_ARM64
  struct arm64_path path;
#endif
  // One read costs about as much as copying a kilobyte, so the stack is read in large pieces.
  __u64 window_start;
  __u64 window_size;
  __u64 window[STACK_WINDOW / 8];
  struct raw_frame frames[MAX_FRAMES];
};
