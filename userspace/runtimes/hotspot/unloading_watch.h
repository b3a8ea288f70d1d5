#pragma once

#include <cstdint>
#include <optional>

#include "base/types.h"

namespace jvmbpf {

// Finds a JVM's epoch at the time of a sample that could not read it, from readings around it.
class UnloadingWatch {
 public:
  // `word` was read from JavaNamer::epoch_address() after the sample, and before `read_by`. Nothing
  // if classes may have been unloaded in between.
  std::optional<std::uint64_t> epoch_at(Nanos sampled, std::uint64_t word, Nanos read_by) {
    if (word != word_) {
      word_ = word;
      since_ = read_by;
    }
    return sampled >= since_ ? std::optional{word} : std::nullopt;
  }

 private:
  std::uint64_t word_ = 0;  // As in a JVM that has just started.
  Nanos since_ = 0;
};

}  // namespace jvmbpf
