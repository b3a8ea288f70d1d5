#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/views/format_table.h"

namespace jvmbpf {

// -f and -o, for the commands that write a report.
struct OutputArguments {
  std::string format;
  std::string path;

  // They point into this object.
  std::vector<Option> options(bool for_diff);
  // The format that -f names, or else the one that -o implies, or else text.
  [[nodiscard]] Result<const Format*> choose_format() const;
};

// Fails on a name such as flame.png, which promises a format that jvmbpf does not write.
Result<void> refuse_picture(const std::string& path);

}  // namespace jvmbpf
