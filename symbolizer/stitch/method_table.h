#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "jvm-agent/channel.h"

namespace jvmbpf {

// The names that an agent published for its jmethodIDs. Few are ever sampled, so the records are
// kept in compressed blocks and decoded on demand.
class MethodTable {
 public:
  static constexpr std::size_t kBudget = std::size_t{32} << 20;

  void add_class(std::string_view record);

  // `[unknown Java method]` if the id was never published. Use one FrameTable throughout.
  FrameId name(channel::JavaFrame frame, FrameKind kind, FrameTable& frames);
  [[nodiscard]] bool over_budget() const { return over_budget_; }

 private:
  // A class's record with only that method in it, or an empty string.
  const std::string& record_of(std::uint64_t id);
  bool may_search(std::size_t bytes);
  void seal_block();

  std::vector<std::string> blocks_;
  std::string open_block_;  // Records, each after its size. Its number is blocks_.size().
  // A class's ids lie close together, so one entry serves a group of them.
  absl::flat_hash_map<std::uint64_t, absl::InlinedVector<std::uint32_t, 4>> blocks_of_group_;
  absl::flat_hash_map<std::uint64_t, std::string> sampled_;
  absl::flat_hash_map<std::pair<std::uint64_t, FrameKind>, FrameId> named_;
  std::size_t bytes_ = 0;
  std::size_t sampled_bytes_ = 0;
  Nanos search_second_ = 0;
  std::size_t searched_bytes_ = 0;
  bool over_budget_ = false;
};

}  // namespace jvmbpf
