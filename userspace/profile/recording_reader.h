#pragma once

#include <memory>
#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Whether `bytes` start as a recording does.
bool is_recording(std::string_view bytes);

// Decodes one recording, as its bytes come, and adds it to a Profile. A profile that already holds
// recordings becomes their merger, on one time line.
class RecordingReader {
 public:
  explicit RecordingReader(Profile& profile);  // It outlives the reader.
  ~RecordingReader();

  // Takes the next bytes, cut anywhere, and adds each chunk that they complete. Fails if this is no
  // recording that we can read, or is past a limit. Damage only ends the reading.
  Result<void> feed(std::string_view bytes);

  // At the end of the input: adds a warning to the profile if the recording was cut or damaged.
  Result<void> finish(std::string_view file_name);

  // From the recording's start to its end on the profile's time line, with any gaps.
  [[nodiscard]] TimeRange extent() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
