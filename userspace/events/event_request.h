#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// One `-e NAME[,min=TIME][,every=N][,holders[,pause=TIME]]`.
struct EventRequest {
  std::string name;
  std::optional<Nanos> min;
  std::optional<std::uint64_t> every;
  bool finds_holders = false;
  std::optional<Nanos> longest_pause{};  // That the search for holders may take.
};

Result<EventRequest> parse_event_request(std::string_view text);

}  // namespace jvmbpf
