// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder and the programs of `wall`, `offcpu` and `io` share. A wait is a stretch of one
// thread's time during which its stack can't change: off the CPU, or inside one system call.
#pragma once

#include "bpf/sampler_abi.h"

struct wait_config {
  __u64 min;  // Shorter waits are dropped.
  __u32 event;
  __u32 walk_at_switch_out;
};

// In memory that the recorder maps.
struct wait_control {
  __u64 threshold;   // A shorter wait is picked in proportion to its length, and weighs this much.
  __u64 reciprocal;  // 2^62 / threshold, since dividing at every switch is slow.
  __u64 thinning;    // Divides the rate of walks at switch-out.
  __u64 end;         // Of the recording, once it has come. Nothing later counts.
  __u64 now;         // Of this listing.
  __u64 min_age;     // Of a wait that is listed for the first time.
  __u64 visited;     // Tasks that this listing has looked at.
  __u64 next_call;   // The number of the next io_call.
};

// As ThreadState.
enum wait_state { WAIT_RUNNING, WAIT_RUNNABLE, WAIT_SLEEPING, WAIT_DISK };

// In a sample_record, detail[0] is when the wait began, and detail[1] is a wait_detail.
enum wait_record_kind {
  WAIT_TICK,    // No wait: the thread was running.
  WAIT_BEGAN,   // With a stack. weight: how many waits it stands for.
  WAIT_LISTED,  // It goes on. The host walks the stack.
  WAIT_ENDED,   // With a stack. weight: the threshold.
  WAIT_ENDED_BARE,
};

#define WAIT_PICKED_BLOCKED 1
#define WAIT_PICKED_RUNNABLE 2

union wait_detail {
  struct {
    __u64 value : 56;  // How long after its start the thread was runnable, or the io_call's number.
    __u64 kind : 3;
    __u64 state : 2;  // Until it was runnable.
    __u64 woken : 1;
    __u64 picked : 2;
  } is;
  __u64 bits;
};
ABI_SIZE(union wait_detail, 8);

// What the task iterator writes of a wait. The first time, a listed_stack follows.
struct listed_wait {
  __u64 since;
  union wait_detail detail;
  __u32 tid;
  __u32 has_stack;
};

struct listed_stack {
  struct sample_record header;
  __u64 gpr[USER_REGISTERS];
  __u64 thread_pointer;
  __u64 kernel_frames[MAX_KERNEL_FRAMES];
};

enum io_target { IO_CLOSED, IO_FILE, IO_PIPE, IO_INET, IO_INET6, IO_UNIX, IO_OTHER_SOCKET };

#define IO_CALLS 8192
#define IO_NAME_BYTES 256

// The latest IO_CALLS of them lie in memory that the recorder maps.
struct io_call {
  __u64 number;
  __s64 result;
  __u16 system_call;
  __u16 target;     // enum io_target.
  __u16 peer_port;  // In network order.
  __u16 own_port;
  __u32 name_size;
  __u32 name_is_cut;
  // A peer's address, or a path's parts from the last to the first, each with its NUL.
  char name[IO_NAME_BYTES];
};
