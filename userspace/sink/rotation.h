#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// What one chunk of a file holds.
struct ChunkTally {
  Nanos elapsed = 0;  // The file's length with this chunk.
  std::uint64_t samples = 0;
  std::uint64_t cut_stacks = 0;
  Counts lost;
  std::uint64_t bpf_map_bytes = 0;
  std::size_t frames = 0;  // That the recorder keeps.
};

struct RateChange {
  Nanos period;
  std::string reason;
};

// Makes an endless recording into a series of files. Their bytes go to RecordHooks::output, and an
// error from that ends only the file: the next one counts the samples as lost.
class Rotation {
 public:
  virtual ~Rotation() = default;

  // On the reader thread. Times are on CLOCK_MONOTONIC.
  [[nodiscard]] virtual Nanos end_of_file_begun_at(Nanos time) const = 0;
  virtual bool wants_early_end() = 0;
  virtual std::optional<RateChange> review_rate(Nanos time) = 0;

  // On the naming thread, but for the first file's start and the last one's end.
  virtual void begin_file(Nanos unix_time) = 0;
  virtual void end_chunk(const ChunkTally& tally, const Result<void>& written) = 0;
  virtual void end_file() = 0;
};

}  // namespace jvmbpf
