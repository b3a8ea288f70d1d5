#include "userspace/profile/request_span.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr const char* kStatus = "status";
// In microseconds from its arrival.
constexpr const char* kUnread = "unread_us";
constexpr const char* kServedFrom = "served_from_us";
constexpr const char* kServedTo = "served_to_us";
constexpr const char* kRequestDuration = "request_ns";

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
    return static_cast<Nanos>(std::min<std::uint64_t>(
               span.number(key), std::max<Nanos>(span.whole_duration(), 0) / kMicrosecond)) *
           kMicrosecond;
  };
  const Nanos arrival = span.start - span.cut_before;
  return {.status = span.detail(kStatus),
          .trace = span.detail(kLabelTrace),
          .unread = time_of(kUnread),
          .served = {arrival + time_of(kServedFrom), arrival + time_of(kServedTo)}};
}

Span task_span(const Span& request, TimeRange time) {
  Span task{.kind = kSpanTask,
            .name = request.name,
            .start = time.from,
            .duration = time.to - time.from,
            .details = {{kRequestDuration, std::to_string(request.duration)}}};
  if (const auto trace = request.detail(kLabelTrace); !trace.empty())
    task.details.emplace(kLabelTrace, trace);
  return task;
}

Nanos request_duration_of_task(const Span& task) {
  return static_cast<Nanos>(task.number(kRequestDuration));
}

}  // namespace jvmbpf
