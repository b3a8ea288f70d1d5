// Checks finished kernel-side walks against the agent's answers for the same instants.
#pragma once

#include <cstdint>
#include <optional>

#include "symbolizer/stitch/agent_namer.h"

namespace jvmbpf {

// Whether both have the same methods below the walk's top physical frame, where they differ by
// design. Nothing if they can't be compared: one is cut or has no Java frames, the walk has an
// unnamed frame, or it is a virtual thread's, whose frozen frames AsyncGetCallTrace can't see.
std::optional<bool> stacks_agree(const NamedStack& walk, const NamedStack& answer,
                                 const FrameTable& frames);

struct AuditScore {
  std::uint64_t audited = 0;
  std::uint64_t agreed = 0;

  void add(std::optional<bool> verdict) {
    audited += verdict.has_value() ? 1 : 0;
    agreed += verdict.value_or(false) ? 1 : 0;
  }
  // Over 5% of at least 100 differ.
  [[nodiscard]] bool walk_is_unsound() const {
    return audited >= 100 && (audited - agreed) * 20 > audited;
  }
};

}  // namespace jvmbpf
