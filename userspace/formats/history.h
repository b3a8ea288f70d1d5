#pragma once

// The files of a `watch` directory. Their names say which time they cover, so none has to be opened
// to be chosen.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

struct HistoryFile {
  // jvmbpf-20261225T191200.003Z.open, and once finished jvmbpf-20261225T191200.003Z-59998ms.data.
  std::string name;
  Nanos start = 0;              // Unix time, in whole milliseconds.
  std::optional<Nanos> length;  // Set once it is finished, and will not change again.

  static HistoryFile named_for(Nanos start, std::optional<Nanos> length);
  // Only a name that named_for() gives.
  static std::optional<HistoryFile> parse(const std::string& name);
};

// The regular files with such names, oldest first.
Result<std::vector<HistoryFile>> list_history(const std::string& directory);

}  // namespace jvmbpf
