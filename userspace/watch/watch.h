#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "userspace/push/upload_tally.h"
#include "userspace/record/options.h"
#include "userspace/system/command.h"
#include "userspace/watch/watch_directory.h"

namespace jvmbpf {

struct WatchOptions {
  RecordOptions record;
  Nanos every = 60 * kSecond;
  double cpu_budget = 0.01;  // A share of all CPUs.
  std::string metrics_path;  // Empty for none.
};

// They are called on the recorder's threads, and must not block.
struct WatchHooks {
  int stop_fd = -1;
  std::function<void(std::string_view)> log;
  std::function<void(const HistoryFile&)> file_finished = [](const HistoryFile&) {};
  std::function<UploadTally()> upload_tally{};  // Unset if nothing is uploaded.
};

// Records into `directory` until the target has ended or `stop_fd` is readable. `command` is as for
// record().
Result<void> watch(const WatchOptions& options, ChildCommand* command, WatchDirectory& directory,
                   const WatchHooks& hooks);

}  // namespace jvmbpf
