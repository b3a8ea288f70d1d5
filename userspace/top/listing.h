#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

enum class ListKind : std::uint8_t { kFunctions, kProcesses, kThreads, kContainers, kCallers };

// What to list, and of which samples.
struct ListQuery {
  ListKind kind = ListKind::kFunctions;
  std::optional<std::string> container;
  std::optional<ProcessId> process;
  std::optional<ThreadId> thread;
  std::vector<std::string> calls;  // For kCallers: a function, then the chain of its callers.
};

struct ListRow {
  std::string name;
  std::uint32_t id = 0;           // Of a process or thread.
  std::optional<FrameKind> kind;  // Of a function.
  std::uint64_t self = 0;         // Only in kFunctions.
  std::uint64_t total = 0;
};

struct Listing {
  std::vector<ListRow> rows;  // In no order.
  std::uint64_t total = 0;    // What the rows' shares are of, in `unit`.
  std::uint64_t samples = 0;
  std::uint64_t complete = 0;
  std::string unit;
};

// Of the samples of one event from the time `from` on. An empty `event` is the first.
Listing list_samples(const Profile& profile, const ListQuery& query, const std::string& event,
                     Nanos from);

}  // namespace jvmbpf
