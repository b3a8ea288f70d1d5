#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Adds folded stacks, as their bytes come, to a Profile: the event `samples`, with no times.
class FoldedReader {
 public:
  explicit FoldedReader(Profile& profile) : profile_(profile) {}

  Result<void> feed(std::string_view bytes);
  Result<void> finish(std::string_view file_name);

 private:
  Result<void> read_line(std::string_view line);
  StackId add_frame(StackId parent, std::string_view text);
  [[nodiscard]] Error bad_line(std::string_view fault) const;

  Profile& profile_;
  std::string line_;
  std::size_t line_number_ = 1;
  std::uint64_t total_ = 0;
  std::optional<Sample> blank_;  // With the ids that all samples share.
  absl::flat_hash_map<std::string, FrameId> frames_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> stacks_;
};

}  // namespace jvmbpf
