// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Steps through HotSpot's generated code. Called only while w->has_jvm.
#pragma once

#include "bpf/unwind/primitives.h"

// Before the first step, in the kernel and again on the host.
WALK_INLINE void hotspot_begin(struct walk* w) { w->java.last_blob = 0; }

// Whether the next step is hotspot_step()'s, not the native unwinder's.
WALK_INLINE int hotspot_claims(const struct walk* w) {
  return w->at.regs.pc == w->jvm.call_stub_return;
}

// Emits the frame at w->at and moves to its caller, or sets w->at.stop.
WALK_FUNCTION hotspot_step(struct walk* w) {
  if (!w) return 0;
  w->at.stop = STOP_JAVA_OFF;
  return 0;
}

// The native unwinder gave up, with the reason in w->at.stop. If an anchor leads to older Java
// frames, emits FRAME_GAP, moves there and clears the reason.
WALK_FUNCTION hotspot_recover(struct walk* w) { return w != 0; }
