// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Go runs its runtime, and C, on each thread's system stack. This steps between that stack and the
// goroutine's, by what the runtime has saved.
#pragma once

#include "bpf/unwind/native_caller.h"

// A CFA_GO rule has the size of its frame in cfa_offset. It also has the offsets that differ
// between releases or programs.
#define GO_G_FROM_THREAD_POINTER(rule) ((rule).return_offset)
#define GO_M_CURG(rule) ((rule).cfa_addend)
#define GO_G_SCHED(rule) ((rule).bx_offset)
#define GO_G_M 48

struct go_stack {  // The start of a g.
  __u64 low, high;
};
struct go_saved {  // The start of a gobuf.
  __u64 sp, pc;
};
struct go_thread {
  __u64 system;     // m.g0
  __u64 goroutine;  // m.curg, or 0 if the thread has none.
};

WALK_INLINE int read_go_thread(struct walk* w, struct go_thread* out) {
  __u64 at = w->at.thread_pointer + GO_G_FROM_THREAD_POINTER(w->rule);
  return read_user(w, &at, 8, at) || read_user(w, &at, 8, at + GO_G_M) ||
         read_user(w, &out->system, 8, at) ||
         read_user(w, &out->goroutine, 8, at + GO_M_CURG(w->rule));
}

WALK_INLINE int leave_go_frame(struct walk* w, __u64 sp) {
  const __u64 cfa = sp + w->rule.cfa_offset;
  __u64 pc = 0;
  __u64 fp = w->at.regs.fp;
  if (read_stack(w, cfa - 8, &pc) || (w->rule.fp_offset && read_stack(w, cfa - 16, &fp))) {
    return STOP_GOROUTINE;
  }
  return move_to_caller(w, pc, cfa, fp);
}

WALK_FUNCTION(step_go_switch, struct walk* w) {
  const int yields = w->rule.cfa == CFA_GO_YIELD;
  struct go_position* at = &w->at.go;
  // What the scheduler does is for no goroutine, and its stack starts here.
  if (yields && at->passed_scheduler) return STOP_ROOT;
  struct go_thread thread;
  if (w->on_host || !GO_M_CURG(w->rule) || read_go_thread(w, &thread)) return STOP_GOROUTINE;
  if (!thread.goroutine) return yields ? STOP_ROOT : STOP_GOROUTINE;
  struct go_stack stack;
  if (read_user(w, &stack, sizeof(stack), thread.goroutine)) return STOP_GOROUTINE;
  __u64 sp = w->at.regs.sp;
  const int on_goroutine = sp >= stack.low && sp < stack.high;
  const int is_callback = w->rule.cfa == CFA_GO_CALLBACK;
  // A function that returns has switched back for its last few instructions.
  if (on_goroutine != is_callback) return leave_go_frame(w, sp);

  struct go_saved saved;
  const __u64 other = is_callback ? thread.system : thread.goroutine;
  if (read_user(w, &saved, sizeof(saved), other + GO_G_SCHED(w->rule))) return STOP_GOROUTINE;
  if (yields) return move_to_caller(w, saved.pc, saved.sp, w->at.regs.fp);
  if (!is_callback) return leave_go_frame(w, at->goroutine_sp ? at->goroutine_sp : saved.sp);
  // A callback has a frame on each stack. That on the system stack starts with the last one's sp.
  at->goroutine_sp = sp + w->rule.cfa_offset;
  sp = at->system_sp ? at->system_sp : saved.sp;
  return read_stack(w, sp, &at->system_sp) ? STOP_GOROUTINE : leave_go_frame(w, sp);
}
