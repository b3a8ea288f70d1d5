#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

enum class ListKind : std::uint8_t { kFunctions, kProcesses, kThreads, kContainers, kCallers };

// What to list, and of which samples.
struct ListQuery {
  ListKind kind = ListKind::kFunctions;
  // Each by its row's name, since a live profile's ids change.
  std::optional<std::string> container;
  std::optional<std::string> process;
  std::optional<std::string> thread;
  std::vector<std::string> calls;  // For kCallers: a function, then the chain of its callers.
};

struct ListRow {
  std::string name;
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

Listing list_samples(const Selection& selection, const ListQuery& query);

}  // namespace jvmbpf
