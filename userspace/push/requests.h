#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "userspace/push/protocol.h"

namespace jvmbpf {

struct FileRequests {
  std::vector<std::string> bodies;
  std::size_t oversized_stacks = 0;  // Left out, because each alone is over the limit.
};

// A recording as requests within the receivers' limits, with `labels` added to its own. The same
// file always gives the same requests, so a count says how far an upload got.
Result<FileRequests> requests_for_file(const Fd& directory, const std::string& name,
                                       const PushProtocol& protocol, const Labels& labels);

}  // namespace jvmbpf
