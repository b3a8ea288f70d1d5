#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf {

// One walk, with all that it read, so that it can be run again without the process.
struct ReplayCase {
  walk_position start{};
  std::optional<hotspot_layout> jvm;
  std::uint32_t max_depth = DEFAULT_MAX_FRAMES;
  bool thread_is_stopped = false;
  std::map<std::uint64_t, unwind_rule> rules;   // By pc.
  std::map<std::uint64_t, std::string> memory;  // By address. No two pieces touch.
  // The outcome when the case was made.
  std::vector<raw_frame> frames;
  stop_reason stop = STOP_NONE;
};

// Walks `input`. Also keeps what lies behind the return addresses near where the walk stopped,
// since a walk that has been put right reads more than the faulty one did.
ReplayCase capture_walk(const WalkInput& input);

WalkResult replay(const ReplayCase& saved, HostWalker& walker);

// Makes a case small enough to keep: today's walk, `depth` frames deep, becomes its outcome. The
// top of the stack stays as it is, with the stale words that can mislead a rule.
ReplayCase trim(const ReplayCase& saved, std::uint32_t depth);

// Fields go by name, so a case outlives changes to the unwinder's structures.
std::string format_replay_case(const ReplayCase& saved);
Result<ReplayCase> parse_replay_case(std::string_view text);

}  // namespace jvmbpf
