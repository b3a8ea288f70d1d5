#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "symbolizer/hotspot/event_log.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// Makes a span of each compilation whose start and end it is given. Times count from the JVM's
// start.
class CompilationParser {
 public:
  std::optional<Span> parse(const LogEntry& entry);

 private:
  std::map<std::uint64_t, Span> begun_;  // By compile id.
};

std::optional<Span> parse_deoptimization(const LogEntry& entry);

}  // namespace jvmbpf
