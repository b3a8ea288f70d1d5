#include "userspace/system/mapping_counts.h"

#include <array>
#include <mutex>
#include <vector>

#include "userspace/system/perf_event.h"
#include "userspace/system/perf_ring.h"

namespace jvmbpf {
namespace {

// The start of a PERF_RECORD_MMAP2.
struct MappedDevice {
  std::uint32_t pid, tid;
  std::uint64_t start, size, offset;
  std::uint32_t major, minor;
};

// The sideband tells only of code, and is read only between rounds.
class MappingCounts {
 public:
  Result<void> open() {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.mmap = attributes.mmap2 = attributes.mmap_data = 1;
    TRY_VALUE(cpus, online_cpus());
    for (const int cpu : cpus) {
      TRY_VALUE(ring, PerfRing::open(attributes, cpu, kRingBytes, Fd{}));
      rings_.push_back(std::move(ring));
    }
    return {};
  }

  std::uint64_t of(Pid pid) {
    const std::lock_guard lock{mutex_};
    for (PerfRing& ring : rings_) read(ring);
    return overflows_ + counts_[raw(pid) % counts_.size()];
  }

 private:
  static constexpr std::size_t kRingBytes = 128 << 10;
  static constexpr std::size_t kLongestRecord = 8 << 10;

  void read(PerfRing& ring) {
    std::size_t bytes = 0;
    for (; const auto record = ring.front(); ring.pop()) {
      // The kernel tells of a loss only with a later record, so a full ring counts as one.
      bytes += record->header.size;
      overflows_ += bytes > kRingBytes - kLongestRecord ? 1 : 0;
      if (record->header.type != PERF_RECORD_MMAP2) continue;
      MappedDevice mapping{};
      record->body.copy(reinterpret_cast<char*>(&mapping), sizeof(mapping));
      if (mapping.major == 0 && mapping.minor != 0) ++counts_[mapping.pid % counts_.size()];
    }
  }

  std::mutex mutex_;
  std::vector<PerfRing> rings_;
  std::array<std::uint64_t, 4096> counts_{};  // Processes that share one are only looked at sooner.
  std::uint64_t overflows_ = 0;
};

}  // namespace

std::optional<std::uint64_t> count_mappings_off_disk(Pid pid) {
  static auto* const counts = new MappingCounts;  // Never destroyed, since detached threads use it.
  static const bool is_open = static_cast<bool>(counts->open());
  return is_open ? std::optional{counts->of(pid)} : std::nullopt;
}

}  // namespace jvmbpf
