#include "userspace/top/live_feed.h"

#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf {
namespace {

// Each segment repeats its names, and the view of the last seconds decodes up to two.
constexpr Nanos kSegmentLength = 30 * kSecond;
constexpr std::size_t kLargestSegment = LiveFeed::kMaxKeptBytes / 16;
constexpr std::uint64_t kMostSamplesInSegment = 200'000;

}  // namespace

Nanos LiveFeed::end_of_file_begun_at(Nanos time) const { return time + kSegmentLength; }

void LiveFeed::begin_file(Nanos /*unix_time*/) {
  open_bytes_.clear();
  asked_for_end_ = false;
}

void LiveFeed::add(std::string_view bytes) {
  open_bytes_ += bytes;
  if (open_bytes_.size() <= recording::kHeaderSize) return;
  open_.bytes = std::make_shared<const std::string>(open_bytes_);
  publish();
}

void LiveFeed::end_chunk(const ChunkTally& tally, const Result<void>& /*written*/) {
  open_.length = tally.elapsed;
  open_.samples += tally.samples;
  if ((open_bytes_.size() > kLargestSegment || open_.samples > kMostSamplesInSegment) &&
      !std::exchange(asked_for_end_, true)) {
    segment_is_full_ = true;
  }
  publish();
}

void LiveFeed::publish() {
  const std::lock_guard lock{mutex_};
  if (!segments_.empty() && !segments_.back().is_finished) segments_.pop_back();
  segments_.push_back(open_);
  std::size_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.bytes->size();
  for (; bytes > kMaxKeptBytes && segments_.size() > 1; segments_.pop_front()) {
    bytes -= segments_.front().bytes->size();
  }
  has_changed_ = true;
}

void LiveFeed::end_file() {
  segment_is_full_ = false;
  open_ = {.number = open_.number + 1};
  const std::lock_guard lock{mutex_};
  segments_.back().is_finished = true;
  has_changed_ = true;
}

void LiveFeed::warn(std::string_view warning) {
  const std::lock_guard lock{mutex_};
  news_.warning = warning;
}

void LiveFeed::end(Result<void> outcome) {
  const std::lock_guard lock{mutex_};
  news_.end = std::move(outcome);
}

LiveFeed::News LiveFeed::take() {
  const std::lock_guard lock{mutex_};
  if (std::exchange(has_changed_, false)) news_.segments = segments_;
  return std::exchange(news_, {});
}

Segments LiveFeed::segments() {
  const std::lock_guard lock{mutex_};
  return segments_;
}

}  // namespace jvmbpf
