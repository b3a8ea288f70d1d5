#pragma once

// What is left of things that last, within a time range.

#include <optional>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// A range that reaches an end of `whole` has no bound there: a call can begin before the recording
// does, and a sample come after its end.
TimeRange with_open_ends(TimeRange range, TimeRange whole);

inline bool lies_within(const Sample& sample, TimeRange range) {
  return sample.time >= range.from && sample.time < range.to && sample.end() <= range.to;
}

// The part keeps its share of the weight.
std::optional<Sample> cut_to(Sample sample, TimeRange range);

// A JVM's settings hold at any time.
bool lies_within(const Span& span, TimeRange range);
std::optional<Span> cut_to(const Span& span, TimeRange range);

}  // namespace jvmbpf
