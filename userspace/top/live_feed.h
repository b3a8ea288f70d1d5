#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "userspace/sink/rotation.h"

namespace jvmbpf {

// A part of an endless recording that can be read, and forgotten, by itself.
struct Segment {
  std::uint64_t number = 0;                  // From 0.
  std::shared_ptr<const std::string> bytes;  // A recording, up to a whole chunk.
  Nanos length = 0;
  std::uint64_t samples = 0;
  bool is_finished = false;
};
using Segments = std::deque<Segment>;  // Oldest first.

// Carries a recording from the recorder's threads to the view, and keeps only its newest segments.
class LiveFeed final : public Rotation {
 public:
  static constexpr std::size_t kMaxKeptBytes = 16 << 20;

  struct News {
    std::optional<Segments> segments;  // All that are kept, if they have changed.
    std::string warning;
    std::optional<Result<void>> end;
  };

  // The recorder's side. Each call of add() is a header or one whole chunk.
  void add(std::string_view bytes);
  void warn(std::string_view warning);
  void end(Result<void> outcome);

  [[nodiscard]] Nanos end_of_file_begun_at(Nanos time) const override;
  bool wants_early_end() override { return segment_is_full_.exchange(false); }
  std::optional<RateChange> review_rate(Nanos /*time*/) override { return std::nullopt; }
  void begin_file(Nanos unix_time) override;
  void end_chunk(const ChunkTally& tally, const Result<void>& written) override;
  void end_file() override;

  // What has come since the last call.
  News take();
  Segments segments();

 private:
  void publish();

  // The recorder's.
  std::string open_bytes_;
  Segment open_;
  bool asked_for_end_ = false;
  std::atomic<bool> segment_is_full_ = false;

  std::mutex mutex_;  // Guards the rest.
  Segments segments_;
  bool has_changed_ = false;
  News news_;
};

}  // namespace jvmbpf
