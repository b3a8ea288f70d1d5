#include "symbolizer/unwind/replay_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"
#include "symbolizer/unwind/replay.h"

namespace jvmbpf {

Result<void> ReplayFolder::prepare(const std::string& path) {
  if (path.empty()) return {};
  if ((::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) ||
      ::access((path + "/.").c_str(), W_OK) != 0) {
    return Error::from_errno("cannot save cut stacks in", path)
        .with_hint("give --save-cut-stacks a folder that you can write to");
  }
  return {};
}

void ReplayFolder::save_if_cut(const WalkInput& input, const WalkResult& result) {
  constexpr std::size_t kMaxCases = 100;
  if (path_.empty() || saved_.size() >= kMaxCases || result.stop == STOP_TOO_DEEP) return;
  const auto is_gap = [](const raw_frame& frame) { return frame.kind == FRAME_GAP; };
  if (result.stop == STOP_ROOT && std::ranges::none_of(result.frames, is_gap)) return;
  if (!saved_.insert(input.start.regs.pc).second) return;
  // A stack can hold secrets, so only its owner may read the file.
  const std::string name = fmt::format("{}/{:x}.case", path_, input.start.regs.pc);
  const Fd file{::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (file.get() >= 0 && !write_all(file.get(), format_replay_case(capture_walk(input)))) {
    ::unlink(name.c_str());
  }
}

}  // namespace jvmbpf
