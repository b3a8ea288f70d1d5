// AsyncGetCallTrace names what is inlined at the next safepoint, which may be a neighbour of the
// method that was running. These mend the top of its answer.
#pragma once

#include <span>

#include "symbolizer/stitch/agent_namer.h"

namespace jvmbpf {

// `walked` holds the Java frames that a walk found for the same instant, leaf first, down to the
// thread's first if `walk_is_whole`. If it has none, the answer keeps only what is certain.
void mend_top_method(NamedStack& answer, std::span<const FrameId> walked, bool walk_is_whole,
                     FrameTable& frames);

}  // namespace jvmbpf
