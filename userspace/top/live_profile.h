#pragma once

#include <optional>
#include <string>

#include "userspace/formats/recording/recording_reader.h"
#include "userspace/query/view.h"
#include "userspace/top/live_feed.h"

namespace jvmbpf {

// The newest segments, decoded. It starts afresh when one comes or goes, so that it holds no name,
// stack or thread of the others.
class LiveProfile {
 public:
  explicit LiveProfile(View view = {}) : view_(std::move(view)) {}

  // Decodes the segments that cover `window`, or else as many as a view can list each second.
  Result<void> update(const Segments& segments, std::optional<Nanos> window);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  // Whether earlier samples are left out.
  [[nodiscard]] bool is_partial() const { return first_ > 0; }

 private:
  View view_;
  Profile profile_;
  std::optional<RecordingReader> reader_;  // Of the last segment.
  std::uint64_t first_ = 0, last_ = 0;     // Segment numbers.
  std::size_t bytes_read_ = 0;             // Of the last.
};

// Writes one recording under a new name in the current directory, and says so.
Result<std::string> save_segments(const Segments& segments);

}  // namespace jvmbpf
