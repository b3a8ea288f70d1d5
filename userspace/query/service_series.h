#pragma once

// A profile as fleet receivers store it: totals by stack, for each event and set of labels.

#include <map>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Pyroscope's limit.
constexpr std::size_t kLongestLabelValue = 2048;

struct ServiceSeries {
  Labels labels;     // service, and host, container, pod and namespace where they are known.
  std::string type;  // The event's name in letters, digits and `_`, as query languages want it.
  std::string unit;  // "nanoseconds", "bytes" or "count".
  Quantity quantity = Quantity::kOther;
  std::uint64_t period = 1;
  Nanos from = 0;
  Nanos duration = 0;
  std::vector<Sample> totals;  // One for each stack and cut, in the order of their stacks.
};

// Those of containers and pods, by which OpenTelemetry joins its signals. Elsewhere each restart
// would only make a new series.
enum class InstanceIds : std::uint8_t { kWithout, kWith };

// Of every event, unless the view names one. The same input gives the same order.
std::vector<ServiceSeries> split_by_service(const Selection& selection, InstanceIds ids);

// Gives the keys in `new_names` a receiver's spelling. A label already spelled so wins.
Labels rename_labels(Labels labels, const Labels& new_names);

}  // namespace jvmbpf
