#pragma once

// The lines of `perf script`, which has any choice of fields, in a fixed order.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/types.h"

namespace jvmbpf {

// `ADDRESS SYMBOL+OFFSET (FILE)`.
struct PerfFrame {
  std::uint64_t address = 0;
  std::string_view symbol{};  // Without its offset.
  std::string_view file{};    // Or "inlined".
};
std::optional<PerfFrame> parse_perf_frame(std::string_view line);

// `COMM PID/TID [CPU] TIME: PERIOD EVENT: ...`, the first line of a sample.
struct PerfTitle {
  std::string_view comm{};
  std::optional<std::uint32_t> pid{}, tid{}, cpu{};
  std::optional<Nanos> time{};
  std::optional<std::uint64_t> period{};
  std::string_view event{};
  std::string_view rest{};   // A tracepoint's fields, or a record that is no sample.
  std::string_view frame{};  // Of a sample that has no call chain.

  // Otherwise any text would do for one.
  [[nodiscard]] bool is_certain() const { return time || !event.empty() || !frame.empty(); }
};
PerfTitle parse_perf_title(std::string_view line);

// Without blanks at either end.
std::string_view trim_perf_line(std::string_view line);

}  // namespace jvmbpf
