#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>

#include "base/types.h"

namespace jvmbpf {

// Finds a process's threads by the ids that they have in its own PID namespace.
class InnerThreads {
 public:
  explicit InnerThreads(Pid pid) : pid_(pid) {}

  // Nothing if the thread is in another namespace than ours, and ended before it was seen.
  std::optional<Pid> find(std::uint32_t inner_tid);

 private:
  void list_threads();

  Pid pid_;
  std::optional<bool> shares_our_ids_;
  absl::flat_hash_map<std::uint32_t, Pid> by_inner_id_;
  Nanos listed_ = 0;
};

}  // namespace jvmbpf
