#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>

#include "base/file.h"
#include "jvm-agent/channel.h"
#include "tests/support/child.h"

namespace jvmbpf::test {

struct ChannelView {
  channel::State state = channel::State::kOff;
  std::uint32_t granted = 0;
  std::uint32_t conditions = 0;
  std::uint64_t bytes_published = 0;
  std::uint64_t resident_bytes = 0;
  bool is_paused = false;
  Nanos pause_length = 0;
};

// Looks at a JVM's agent without becoming its recorder. A JVM that has none, or is gone, is off.
inline ChannelView view_channel(Pid jvm) {
  std::error_code gone;
  for (std::filesystem::directory_iterator fd{proc_path(jvm, "fd"), gone}; fd != end(fd);
       fd.increment(gone)) {
    if (!std::filesystem::read_symlink(*fd, gone).string().starts_with(channel::kPathPrefix))
      continue;
    const auto file = open_read_only(fd->path());
    channel::Control control{};
    struct stat status {};
    if (!file || ::read(file->get(), &control, sizeof(control)) <= 0 ||
        ::fstat(file->get(), &status) != 0) {
      break;
    }
    return {control.state,
            control.granted,
            control.conditions,
            control.head,
            static_cast<std::uint64_t>(status.st_blocks) * 512,
            control.is_paused != 0,
            control.pause_length};
  }
  return {};
}

inline void wait_for_agent(const Child& jvm, channel::State state) {
  jvm.wait_for([&] { return view_channel(jvm.pid()).state == state; }, "the agent");
}

}  // namespace jvmbpf::test
