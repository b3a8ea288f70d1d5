#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/push/push_options.h"

namespace jvmbpf {

// The options of `watch` that say where to upload.
struct PushArguments {
  std::string pyroscope, pyroscope_headers;
  std::string otlp, otlp_headers;
  std::vector<std::string> labels;
  std::string tenant;
  std::string ca_file;

  std::vector<Option> options();
  [[nodiscard]] Result<PushOptions> parse() const;
};

}  // namespace jvmbpf
