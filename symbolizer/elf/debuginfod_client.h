#pragma once

// debuginfod's protocol, with the cache and the environment variables of elfutils' client.

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

bool has_debuginfod_servers();

// A build id is in hex.
Result<Fd> open_cached_debug_file(const std::string& build_id);
Result<Fd> fetch_debug_file(const std::string& build_id, const std::function<bool()>& give_up);

// Deletes the files that have not been used for a week, or for as long as the cache says.
void clean_debuginfod_cache();

}  // namespace jvmbpf
