#include "userspace/events/event_request.h"

#include "base/units.h"
#include "base/usage_error.h"

namespace jvmbpf {

Result<EventRequest> parse_event_request(std::string_view text) {
  EventRequest request;
  // From the end, since a function's name can hold commas.
  for (std::size_t comma = text.rfind(','); comma != std::string_view::npos;
       comma = text.rfind(',')) {
    const std::string_view option = text.substr(comma + 1);
    const std::size_t equals = option.find('=');
    if (equals == std::string_view::npos && option != "holders") break;
    const std::string_view key = option.substr(0, equals);
    if (option == "holders") {
      request.finds_holders = true;
    } else if (key == "min") {
      const auto min = parse_time(option.substr(equals + 1));
      if (!min) return usage_error("-e min=", min.error());
      request.min = *min;
    } else if (key == "pause") {
      const auto pause = parse_time(option.substr(equals + 1));
      if (!pause) return usage_error("-e pause=", pause.error());
      if (*pause <= 0 || *pause > 60 * kSecond)
        return usage_error("-e pause= must be above 0, and at most 60s");
      request.longest_pause = *pause;
    } else if (key == "every") {
      const auto every = parse_size(option.substr(equals + 1));
      if (!every) return usage_error("-e every=", every.error());
      if (*every == 0) return usage_error("-e every= must be at least 1");
      request.every = *every;
    } else {
      return usage_error("-e has no option '" + std::string{key} + "'")
          .with_hint("there are min=TIME and every=N, and for live, holders and pause=TIME");
    }
    text = text.substr(0, comma);
  }
  if (text.empty()) return usage_error("-e needs an event's name");
  if (text.find(',') != std::string_view::npos && !text.starts_with("uprobe:") &&
      !text.starts_with("java:")) {
    return usage_error("-e takes one event, not '" + std::string{text} + "'")
        .with_hint(
            "repeat it, as in -e cpu -e alloc; only options such as min=TIME follow a comma");
  }
  if (request.finds_holders && text != "live")
    return usage_error("only live has holders").with_hint("use -e live,holders");
  if (request.longest_pause && !request.finds_holders)
    return usage_error("only the search for holders takes a pause")
        .with_hint("use -e live,holders,pause=5s");
  request.name = text;
  return request;
}

}  // namespace jvmbpf
