#pragma once

// Spans and gauges as the JDK's own event types.

#include <vector>

#include "userspace/formats/jfr/constants.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

std::vector<JfrType> jfr_span_types();

// Pauses, safepoints, compilations, deoptimisations, class loading and settings.
void add_jfr_timeline(const Selection& selection, JfrConstants& constants, JfrChunk& chunk);
// The reads and writes that have a sample in `selection`, which is of the `io` event.
void add_jfr_io(const Selection& selection, JfrConstants& constants, JfrChunk& chunk);

}  // namespace jvmbpf
