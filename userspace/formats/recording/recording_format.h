#pragma once

// What the writer and the reader of recordings must agree on. recording.proto explains the fields.

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace jvmbpf::recording {

constexpr std::string_view kMagic{"\x89JVMBPF\n"};  // Then the version, as a uint32.
constexpr std::size_t kHeaderSize = kMagic.size() + sizeof(std::uint32_t);

struct ChunkHeader {
  std::uint32_t size;       // Of the compressed bytes that follow.
  std::uint32_t full_size;  // Once decompressed.
  std::uint32_t checksum;   // CRC-32 of `full_size` and the compressed bytes.
};

inline std::uint32_t checksum_of(std::uint32_t full_size, std::string_view body) {
  const uLong start = crc32_z(0, reinterpret_cast<const Bytef*>(&full_size), sizeof(full_size));
  return static_cast<std::uint32_t>(
      crc32_z(start, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

constexpr int kWindowLog = 20;
constexpr std::size_t kMaxChunkSize = std::size_t{64} << 20;
constexpr std::size_t kMaxStringSize = std::size_t{16} << 10;
constexpr Nanos kMaxTime = Nanos{1} << 59;  // 18 years, so that sums of a few times can't overflow.
constexpr std::size_t kMaxStackDepth = 16'384;

// NOLINTBEGIN(performance-enum-size): protozero's type for field numbers.
enum ChunkField : std::uint32_t {
  kInfo = 1,
  kEvent = 2,
  kProcess = 3,
  kThread = 4,
  kGauge = 5,
  kSpan = 6,
  kLost = 7,
  kNote = 8,
  kCost = 9,
  kElapsed = 10,
  kFinished = 11,
  kString = 12,
  kCutReason = 13,
  kRestartStacks = 14,
  kPart = 16,
  kLabelSet = 17,
  kWholeRun = 18,
  kFirstColumn = 32,  // Column N is field kFirstColumn + N.
};

enum Column : std::uint32_t {
  kFunctionStrings,
  kFrameFunctions,
  kFrameLines,
  kFrameKinds,
  kStackBases,
  kStackSteps,
  kStackFrames,
  kSampleCpus,
  kSampleTimes,
  kSampleThreads,
  kSampleEvents,
  kSampleWeights,
  kSampleCuts,
  kSampleStates,
  kSampleDurations,
  kSampleFlags,
  kSampleLabels,
  kFrameAddresses,
  kSampleSeenAfter,
  kSampleWakers,
  kWakerKinds,
  kWakerThreads,
  kWakerTimes,
  kWakerShares,
  kColumnCount,
};

enum Step : std::uint32_t { kEndOfStack, kNewFrame, kListedFrame, kFirstRank };
enum Duration : std::uint32_t { kNoDuration, kAsLongAsItWeighs };  // Or else the duration + 1.
enum SampleFlag : std::uint32_t { kIsSpread = 1 };
// NOLINTEND(performance-enum-size)

// The frames that were called from one frame, the latest first.
class Successors {
 public:
  [[nodiscard]] const std::vector<std::uint32_t>& frames() const { return frames_; }

  void promote(std::size_t rank) {
    const auto found = frames_.begin() + static_cast<std::ptrdiff_t>(rank);
    std::rotate(frames_.begin(), found, found + 1);
  }

  void add(std::uint32_t frame) {
    if (frames_.size() == kLimit) frames_.pop_back();
    frames_.insert(frames_.begin(), frame);
  }

 private:
  static constexpr std::size_t kLimit = 125;  // So that a step is one byte.
  std::vector<std::uint32_t> frames_;
};

// A CPU's previous sample, from which its next one is predicted.
struct CpuHistory {
  std::uint64_t microseconds = 0;  // Signed, but so that sums can wrap.
  std::uint32_t thread = 0;
};

}  // namespace jvmbpf::recording
