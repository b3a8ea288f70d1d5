#pragma once

// The counters, tracepoints and functions that this kernel and machine offer.

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace jvmbpf {

struct Counter {
  std::string name;
  std::uint32_t type = 0;  // As in perf_event_attr.
  std::uint64_t config = 0;

  [[nodiscard]] bool is_clock() const;
  // Whether the kernel can tell us of each event, rather than of a counter's overflow.
  [[nodiscard]] bool reports_each_event() const;
  [[nodiscard]] perf_event_attr attributes() const;
  // Tries it, since nothing else knows.
  [[nodiscard]] Result<void> check() const;
};

// By any of perf's names for it, or a raw code such as r01c2.
std::optional<Counter> find_counter(std::string_view name);
// Each under its usual name, whether or not the machine has it.
const std::vector<Counter>& named_counters();
std::vector<std::string> available_counters();

// As GROUP:NAME, sorted.
Result<std::vector<std::string>> tracepoint_names();
// The error's code is ENOENT if there is no such tracepoint.
Result<std::uint64_t> tracepoint_id(std::string_view name);

// Sorted.
std::vector<std::string> kernel_function_names();

}  // namespace jvmbpf
