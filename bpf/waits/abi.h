// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder and the programs of `wall`, `offcpu` and `io` share. A wait is a stretch of one
// thread's time during which its stack can't change: off the CPU, or inside one system call.
#pragma once

#include "bpf/sampler_abi.h"

struct wait_config {
  __u64 min;  // Shorter waits are dropped.
  __u32 event;
  __u32 walk_in_interrupt;  // For a kernel that has no sched_exit_tp.
};

#define NOT_YET 0x7fffffffffffffffULL

// In memory that the recorder maps.
struct wait_control {
  __u64 long_wait;     // One of this length is a sample of its own. Shorter ones fill windows.
  __u64 window;        // How much of them one sample stands for.
  __u64 report_every;  // Of a thread's time on a CPU, or 0 if that doesn't count.
  __u64 file;          // Rises when the recorder has forgotten the stacks of open windows.
  __u64 end;           // Of the recording, once it has come. Nothing later counts.
  __u64 now;           // Of this listing.
  __u64 min_age;       // Of a wait that is listed for the first time.
  __u64 lists_totals;  // In place of waits.
  __u64 asks_for_all;  // In place of asked_threads.
  __u64 begin;         // Of the recording, once it has come. Nothing earlier counts.
  __u64 unfollowed;    // Times that a thread found no room in thread_wait_table.
  __u64 visited;       // Tasks that this listing has looked at.
};

// As ThreadState.
enum wait_state { WAIT_RUNNING, WAIT_RUNNABLE, WAIT_SLEEPING, WAIT_DISK };

// A thread's time is added up in these parts. Unwalked are long waits that found the ring full.
enum time_part { PART_BLOCKED, PART_RUNNABLE, PART_RUNNING, PART_UNWALKED, TIME_PARTS };
#define WAIT_PARTS PART_RUNNING

// In a sample_record, detail[1] is a wait_detail.
enum wait_record_kind {
  WAIT_TICK,    // No wait: the thread was running.
  WAIT_LISTED,  // It began at detail[0] and goes on. The host walks the stack.
  WAIT_ENDED,   // It lasted from detail[0] to `weight`.
  // `weight` is all that the thread has had since detail[0] of the time_part in `value`, but for
  // long waits. It closes a window.
  WAIT_TOTAL,
  WAIT_LAST_TOTAL,  // The same, as the thread ends.
  WAIT_IN_POLL,     // Only listed: `since` is the address of a pollfd, for the recorder to read.
  WAIT_REHEARSED,   // Walked by the host only for its unwind tables.
  WAIT_WAKER,       // This thread has just woken the tid in `weight` from the wait that began at
                    // detail[0].
};

union wait_detail {
  struct {
    __u64 value : 54;  // How long after its start the thread was runnable.
    __u64 kind : 3;
    __u64 state : 2;  // Until it was runnable.
    __u64 woken : 1;
    __u64 long_parts : 2;    // A bit for each time_part that is a sample of its own.
    __u64 picked_parts : 2;  // And for each that now stands for its window.
  } is;
  __u64 bits;
};
ABI_SIZE(union wait_detail, 8);

enum wake_cause { BY_UNKNOWN, BY_THREAD, BY_TIMER, BY_DISK, BY_PEER, BY_CLIENT, BY_OTHER_PROCESS };

struct wake_up {
  __u16 cause;
  __u16 peer_port;  // In network order.
  __u32 is_ipv6;
  __u8 peer_address[16];
};

// The payload of a WAIT_ENDED of `wall`.
struct wait_end {
  struct wake_up wake_up;
  struct awaited awaited;
};

// What the task iterator writes of a wait. The first time, a listed_stack follows.
struct listed_wait {
  __u64 since;
  union wait_detail detail;
  __u32 tid;
  __u32 has_stack;
};

// What it writes of each thread when it lists totals.
struct listed_totals {
  __u64 since;
  __u64 total[TIME_PARTS];
  __u32 tid;
  __u32 thread_start;
};

struct listed_stack {
  struct sample_record header;
  __u64 gpr[USER_REGISTERS];
  __u64 thread_pointer;
  __u64 kernel_frames[MAX_KERNEL_FRAMES];
  __u64 payload[MAX_PAYLOAD_BYTES / 8];
};

struct asked_thread {
  __u32 pid;
  __u32 inner_tid;
};

enum io_target { IO_CLOSED, IO_FILE, IO_PIPE, IO_INET, IO_INET6, IO_UNIX, IO_OTHER_SOCKET };

#define IO_NAME_BYTES 256

// The payload of `io`.
struct io_call {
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
ABI_SIZE(struct io_call, MAX_PAYLOAD_BYTES);
