#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// What the requests of one route of one process took.
struct RouteTotals {
  ProcessId process{};
  std::string route;  // kUnknownValue has the CPU time and allocation that belong to none.
  std::uint64_t count = 0;
  Nanos time = 0;
  // These three are unknown where only the longest spans are listed.
  std::optional<Nanos> p50, p99, unread;
  // Each is unknown unless the route has samples of it.
  std::optional<std::uint64_t> cpu, allocated, waiting;
};

// Those that took longest in all come first. Empty if the view chooses among stacks.
std::vector<RouteTotals> route_totals(const Selection& selection);

}  // namespace jvmbpf
