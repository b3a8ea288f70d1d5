#include "userspace/profile/request_span.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

namespace jvmbpf {
namespace {

constexpr const char* kStatus = "status";
// In microseconds from its arrival.
constexpr const char* kUnread = "unread_us";
constexpr const char* kServedFrom = "served_from_us";
constexpr const char* kServedTo = "served_to_us";

}  // namespace

Span request_span(std::string route, TimeRange time, const RequestFacts& facts) {
  Span span{.kind = kSpanRequest,
            .name = std::move(route),
            .start = time.from,
            .duration = time.to - time.from};
  const auto add_time = [&](const char* key, Nanos value) {
    span.details.emplace(key, std::to_string(value / kMicrosecond));
  };
  span.details.emplace(kStatus, facts.status);
  if (!facts.trace.empty()) {
    span.details.emplace(kLabelTrace, absl::AsciiStrToLower(std::string{facts.trace}));
  }
  add_time(kUnread, facts.unread);
  if (facts.served.from < facts.served.to) {
    add_time(kServedFrom, facts.served.from - time.from);
    add_time(kServedTo, facts.served.to - time.from);
  }
  return span;
}

RequestFacts facts_of_request(const Span& span) {
  const auto time_of = [&](const char* key) {
    const std::string_view text = span.detail(key);
    Nanos microseconds = 0;
    std::from_chars(text.data(), text.data() + text.size(), microseconds);
    return std::clamp<Nanos>(microseconds, 0,
                             std::max<Nanos>(span.whole_duration(), 0) / kMicrosecond) *
           kMicrosecond;
  };
  const Nanos arrival = span.start - span.cut_before;
  return {.status = span.detail(kStatus),
          .trace = span.detail(kLabelTrace),
          .unread = time_of(kUnread),
          .served = {arrival + time_of(kServedFrom), arrival + time_of(kServedTo)}};
}

}  // namespace jvmbpf
