#include "userspace/query/cut.h"

#include <absl/numeric/int128.h>

#include <algorithm>
#include <limits>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

std::uint64_t share_of(std::uint64_t value, std::uint64_t part, std::uint64_t whole) {
  return absl::Uint128Low64(absl::uint128{value} * part / whole);
}

}  // namespace

TimeRange with_open_ends(TimeRange range, TimeRange whole) {
  if (range.from >= range.to && whole.from < whole.to) return range;
  return {range.from <= whole.from ? std::numeric_limits<Nanos>::min() : range.from,
          range.to >= whole.to ? std::numeric_limits<Nanos>::max() : range.to};
}

std::optional<Sample> cut_to(Sample sample, TimeRange range) {
  if (lies_within(sample, range)) return sample;
  const TimeRange part = intersection({sample.time, sample.end()}, range);
  if (part.to <= part.from) return std::nullopt;
  // As a difference, so that the parts on two sides of a bound add up to the whole.
  sample.weight = share_of(sample.weight, part.to - sample.time, sample.duration) -
                  share_of(sample.weight, part.from - sample.time, sample.duration);
  if (sample.seen_after_us != 0)
    sample.seen_after_us = seen_after_us((sample.seen_at() - part.from) / kMicrosecond);
  sample.time = part.from;
  sample.duration = part.to - part.from;
  return sample;
}

bool lies_within(const Span& span, TimeRange range) {
  return span.kind == kSpanJvmSettings ||
         (span.start >= range.from && span.start < range.to && range_of(span).to <= range.to);
}

std::optional<Span> cut_to(const Span& span, TimeRange range) {
  if (lies_within(span, range)) return span;
  const TimeRange inside = intersection(range_of(span), range);
  if (inside.to <= inside.from) return std::nullopt;
  Span part = span;
  part.start = inside.from;
  part.duration = inside.to - inside.from;
  part.cut_off = span.whole_duration() - part.duration;
  part.cut_before += part.start - span.start;
  return part;
}

}  // namespace jvmbpf
