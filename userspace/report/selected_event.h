#pragma once

#include "userspace/profile/selection.h"

namespace jvmbpf {

// A recording that is cut before its first chunk has no events.
inline Event selected_event(const Profile& profile, const Selection& selection) {
  return profile.events.empty() ? Event{"samples", "count", 1}
                                : profile.events[raw(selection.event)];
}

}  // namespace jvmbpf
