#pragma once

// A request as a Span. Its name is its route, and its thread the one that served it.

#include <string_view>

#include "userspace/profile/model.h"

namespace jvmbpf {

constexpr const char* kSpanRequest = "request";
// A stretch of a pool thread's time, at whose end it handed a result to the request's thread.
constexpr const char* kSpanTask = "task";

// A sample's labels, and `--by` keys. The second is also a detail of the span.
constexpr const char* kLabelRequest = "request";
constexpr const char* kLabelTrace = "trace";
// Of work in a pool, whose time the request has already as a wait.
constexpr const char* kLabelDelegated = "delegated";

struct RequestFacts {
  std::string_view status;  // A number, "unanswered" or "unfinished".
  std::string_view trace;   // Empty if it had none.
  Nanos unread = 0;         // From its arrival until the server read it.
  TimeRange served;         // When its thread is known to have worked on it. May be empty.
};

Span request_span(std::string route, TimeRange time, const RequestFacts& facts);
// Of the whole request, also where the span is cut. It borrows the span's text.
RequestFacts facts_of_request(const Span& span);

Span task_span(const Span& request, TimeRange time);
Nanos request_duration_of_task(const Span& task);

}  // namespace jvmbpf
