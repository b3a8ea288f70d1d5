#pragma once

#include <cstdint>

#include "base/types.h"

namespace jvmbpf {

// Since the start. With two receivers, the longer backlog and the sums of the rest.
struct UploadTally {
  std::uint64_t backlog_files = 0;
  std::uint64_t lost_files = 0;
  std::uint64_t refused_requests = 0;
  std::uint64_t bytes = 0;
  Nanos cpu_time = 0;
};

}  // namespace jvmbpf
