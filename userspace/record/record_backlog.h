#pragma once

#include <cstddef>
#include <deque>
#include <span>

#include "userspace/sources/record_buffer.h"

namespace jvmbpf {

// Records that wait for the reader, split into its rounds. While the first tables are compiled,
// most samples bring a stack copy. Left in the ring, those would use up its room for copies in a
// fraction of a second, and later samples would have no stack. So they wait here.
class RecordBacklog {
 public:
  // How many bytes to take from the ring now.
  [[nodiscard]] std::size_t room() const {
    const std::size_t limit = copies_ > 0 ? kMostBytes : kRoundBytes;
    return limit > bytes_ ? limit - bytes_ : 0;
  }

  void add(std::span<const std::byte> record) {
    if (rounds_.empty() || rounds_.back().is_full()) rounds_.emplace_back();
    const auto sample = RawSample::parse(record);
    const std::size_t copies = sample && sample->position != nullptr ? 1 : 0;
    rounds_.back().records.add(record);
    rounds_.back().bytes += record.size();
    rounds_.back().copies += copies;
    bytes_ += record.size();
    copies_ += copies;
  }

  // The oldest records.
  RecordBuffer take_round() {
    if (rounds_.empty()) return {};
    Round round = std::move(rounds_.front());
    rounds_.pop_front();
    bytes_ -= round.bytes;
    copies_ -= round.copies;
    return std::move(round.records);
  }

  [[nodiscard]] bool empty() const { return rounds_.empty(); }

 private:
  static constexpr std::size_t kRoundBytes = 1 << 20;
  static constexpr std::size_t kRoundCopies = 16;  // Each may need tables, a millisecond apiece.
  static constexpr std::size_t kMostBytes = 64 << 20;

  struct Round {
    [[nodiscard]] bool is_full() const { return bytes >= kRoundBytes || copies >= kRoundCopies; }

    RecordBuffer records;
    std::size_t bytes = 0;
    std::size_t copies = 0;
  };

  std::deque<Round> rounds_;
  std::size_t bytes_ = 0;
  std::size_t copies_ = 0;
};

}  // namespace jvmbpf
