#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "userspace/sources/raw_sample.h"

namespace jvmbpf {

// Records copied out of the ring, which then has room again while they are worked on.
class RecordBuffer {
 public:
  void clear() {
    words_.clear();
    ends_.clear();
  }

  void add(std::span<const std::byte> record) {
    const auto* first = reinterpret_cast<const std::uint64_t*>(record.data());
    words_.insert(words_.end(), first, first + record.size() / sizeof(std::uint64_t));
    ends_.push_back(words_.size());
  }

  // Valid until the buffer changes.
  [[nodiscard]] std::vector<RawSample> samples() const {
    std::vector<RawSample> samples;
    samples.reserve(ends_.size());
    std::size_t start = 0;
    for (const std::size_t end : ends_) {
      const auto words = std::span{words_}.subspan(start, end - start);
      if (const auto sample = RawSample::parse(std::as_bytes(words))) samples.push_back(*sample);
      start = end;
    }
    return samples;
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::size_t> ends_;
};

}  // namespace jvmbpf
