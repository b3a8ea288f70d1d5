#pragma once

// Spans and gauges as the JDK's own event types.

#include <vector>

#include "userspace/profile/selection.h"
#include "userspace/report/jfr/constants.h"

namespace jvmbpf {

std::vector<JfrType> jfr_span_types();

// Pauses, safepoints, compilations, deoptimisations, class loading and settings.
void add_jfr_timeline(const Profile& profile, const Selection& selection, JfrConstants& constants,
                      JfrChunk& chunk);
// The reads and writes that have a sample in `selection`, which is of the `io` event.
void add_jfr_io(const Profile& profile, const Selection& selection, JfrConstants& constants,
                JfrChunk& chunk);

}  // namespace jvmbpf
