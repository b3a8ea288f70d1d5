#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "userspace/profile/model.h"
#include "userspace/push/upload_tally.h"

namespace jvmbpf {

// How `watch` is doing. Counts are since it started.
struct Health {
  std::uint64_t samples = 0;
  std::uint64_t cut_stacks = 0;
  Counts lost{{"ring full", 0}, {"disk full", 0}};
  std::uint32_t frequency = 0;
  bool paused = false;
  std::uint64_t files = 0;
  std::uint64_t directory_bytes = 0;
  std::uint64_t deleted_for_room = 0;
  std::uint64_t bpf_map_bytes = 0;
  std::uint64_t frames = 0;
  std::optional<UploadTally> uploads;
};

// Replaces `path` in one step with these and the process's cost, in Prometheus's text format.
Result<void> write_health(const Health& health, const std::string& path);

}  // namespace jvmbpf
