#pragma once

#include "userspace/profile/profile.h"
#include "userspace/query/view.h"
#include "userspace/top/live_feed.h"
#include "userspace/views/top/terminal.h"

namespace jvmbpf {

// Both return when the user quits, the terminal closes or `stop_fd` is readable.
void browse_recording(Terminal& terminal, int stop_fd, const Profile& profile, const View& view);
Result<void> browse_live(Terminal& terminal, int stop_fd, LiveFeed& feed, const View& view);

}  // namespace jvmbpf
