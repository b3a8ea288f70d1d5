#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Whether `bytes` start as a recording does.
bool is_recording(std::string_view bytes);

// A few bytes can decode to any size, so a reader stops at a limit: half of this machine's memory.
std::size_t memory_for_profiles();
// What is left of that limit for one more file.
std::size_t memory_left_of(std::size_t limit);
// The limit where nobody is there to stop it, and the file is of one minute.
constexpr std::size_t kMemoryForOneWatchFile = std::size_t{1} << 30;

// Decodes one recording, as its bytes come, and adds it to a Profile. A profile that already holds
// recordings becomes their merger, on one time line.
class RecordingReader {
 public:
  // A busy server's spans take far more memory than its samples.
  enum class Spans : std::uint8_t { kKeep, kSkip };

  // The profile outlives the reader.
  explicit RecordingReader(Profile& profile, std::size_t memory_limit = memory_for_profiles(),
                           Spans spans = Spans::kKeep);
  ~RecordingReader();

  // Takes the next bytes, cut anywhere, and adds each chunk that they complete. Fails if this is no
  // recording that we can read, or is past a limit. Damage only ends the reading.
  Result<void> feed(std::string_view bytes);

  // At the end of the input: labels its samples, and adds a warning to the profile if the recording
  // was cut or damaged.
  Result<void> finish(std::string_view file_name);

  // From the recording's start to its end on the profile's time line, with any gaps.
  [[nodiscard]] TimeRange extent() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
