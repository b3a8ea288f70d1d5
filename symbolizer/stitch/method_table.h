#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "jvm-agent/channel.h"

namespace jvmbpf {

// The names that an agent published for its jmethodIDs. Few are ever sampled, so the records are
// kept as they came and decoded on demand.
class MethodTable {
 public:
  static constexpr std::size_t kBudget = std::size_t{96} << 20;

  void add_class(std::string_view record);

  // `[unknown Java method]` if the id was never published. Use one FrameTable throughout.
  FrameId name(channel::JavaFrame frame, FrameKind kind, FrameTable& frames);
  [[nodiscard]] bool over_budget() const { return over_budget_; }

 private:
  struct Place {
    std::uint32_t record;
    std::uint32_t offset;
  };
  FrameId decode(Place place, std::uint16_t bci, FrameKind kind, FrameTable& frames) const;

  std::vector<std::string> records_;
  absl::flat_hash_map<std::uint64_t, Place> places_;
  absl::flat_hash_map<std::pair<std::uint64_t, FrameKind>, FrameId> named_;
  std::size_t bytes_ = 0;
  bool over_budget_ = false;
};

}  // namespace jvmbpf
