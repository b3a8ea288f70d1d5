#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/vm_structs.h"
#include "userspace/runtimes/hotspot/timeline/pause_parser.h"

namespace jvmbpf {

// The counters that jstat shows, as far as the timeline needs them. -XX:-UsePerfData leaves none.
class JvmCounters {
 public:
  struct Increase {
    const char* gauge;
    std::uint64_t value;
  };

  // `memory` must outlive it.
  JvmCounters(const VmStructs& vm, const Memory& memory, std::string_view collector);

  [[nodiscard]] std::optional<std::uint64_t> safepoints() const { return value(safepoints_); }
  [[nodiscard]] std::optional<std::uint64_t> compilations() const { return value(compilations_); }
  [[nodiscard]] Nanos stopping_time() const {
    return static_cast<Nanos>(value(stopping_).value_or(0) % (std::uint64_t{1} << 60));
  }
  [[nodiscard]] LatestCollection latest_collection() const;
  // Reads the totals, which then outlast the JVM.
  void refresh();
  // Those that grew since the last call, or at first since the JVM's start.
  std::vector<Increase> take_increases();

 private:
  struct Total {
    const char* gauge;
    std::vector<std::uint64_t> addresses;
    std::uint64_t value = 0, taken = 0;
  };

  [[nodiscard]] std::optional<std::uint64_t> value(std::uint64_t address) const;

  const Memory& memory_;
  std::uint64_t safepoints_ = 0, stopping_ = 0, compilations_ = 0, cause_ = 0, last_cause_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pause_times_;
  std::vector<Total> totals_;
  std::uint64_t begin_ = ~std::uint64_t{0}, end_ = 0;  // Of all the totals.
};

}  // namespace jvmbpf
