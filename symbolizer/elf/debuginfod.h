#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "symbolizer/elf/debug_files.h"

namespace jvmbpf {

struct DebugDownload {
  std::string build_id;
  DebugFiles files;  // Not to be touched until `finished`.
  std::atomic<bool> finished = false;
};

// Asks the servers in DEBUGINFOD_URLS on another thread, and returns at once. Null when there are
// none. Files that are in the client's cache come back finished. Dropping the result cancels it.
std::shared_ptr<DebugDownload> download_debug_files(const std::string& build_id);

}  // namespace jvmbpf
