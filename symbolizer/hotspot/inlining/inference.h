// Says which inlined method an instruction belongs to. docs/internals/inlining.md has the method.
#pragma once

#include <cstdint>

#include "symbolizer/hotspot/inlining/callees.h"
#include "symbolizer/hotspot/inlining/code_graph.h"

namespace jvmbpf {

struct Attribution {
  static constexpr std::uint16_t kNoBci = UINT16_MAX;
  enum class Basis : std::uint8_t {
    kRecorded,
    kInferred,
    kUnknown,  // The method is certain, but the instruction may be of one that is inlined there.
  };

  // Gives the method and its callers. kNoScope stands for the nmethod's own.
  std::uint32_t scope = CompiledMethod::kNoScope;
  // The instruction belongs to one of these bytecodes of the method.
  std::uint16_t first_bci = kNoBci, last_bci = kNoBci;
  Basis basis = Basis::kUnknown;
  // Unless it is 0, the method is this one, which has no scope, and that of `scope` calls it.
  std::uint64_t callee = 0;
  std::uint16_t call_bci = 0;
};

Attribution recorded_attribution(const CompiledMethod& method, std::uint32_t scope);

// Goes by what an nmethod has without DebugNonSafepoints, and hides the rest.
Attribution infer_attribution(const CompiledMethod& method, const CodeGraph& graph,
                              std::uint32_t step, MethodReader& reader);

// Whether every method of `answer` is among those of `scope`, in the same place.
bool is_within(const CompiledMethod& method, std::uint32_t scope, const Attribution& answer);

}  // namespace jvmbpf
