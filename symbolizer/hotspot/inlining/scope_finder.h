#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>

#include "bpf/unwind/abi.h"
#include "symbolizer/hotspot/aging_map.h"
#include "symbolizer/hotspot/inlining/inference.h"
#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// Finds the inlined methods of one JVM's compiled frames. It only reads.
class ScopeFinder {
 public:
  // What to make of the PcDescs between safepoints, which code has if it was compiled under
  // DebugNonSafepoints or while an agent listened to the JIT.
  enum class Rule : std::uint8_t {
    kAnchorsOnly,  // So that code compiled during a recording reads as the older code does.
    kAnchorsAndRecord,
    kNextPcDesc,  // What other profilers do. For tools/accuracy.
  };
  static Rule rule_for(const VmStructs& vm, const Memory& memory);

  // The references must outlive it. `metadata` may hold copies of `memory` that were made since the
  // frames were sampled.
  ScopeFinder(const Memory& memory, const Memory& metadata, const NameLayout& layout, Rule rule);

  // For a FRAME_COMPILED, whose debug data `method` holds.
  Attribution find(const CompiledMethod& method, const raw_frame& frame);
  void age_cache() { decoded_.age(); }

 private:
  struct Decoded {
    CodeGraph graph;
    std::size_t scopes;  // Of the debug data that the graph refers to.
    absl::flat_hash_map<std::uint32_t, Attribution> by_step{};  // Some that needed bytecodes.

    [[nodiscard]] std::size_t most_kept() const { return 8 + graph.bytes() / 256; }
    [[nodiscard]] std::size_t bytes() const {
      return sizeof(Decoded) + graph.bytes() + most_kept() * 2 * sizeof(Attribution);
    }
  };

  [[nodiscard]] bool is_safepoint(const CompiledMethod& method,
                                  const CompiledMethod::PcDesc& desc) const;
  Decoded* decode(const CompiledMethod& method, std::uint64_t address, std::uint32_t compile_id);
  Attribution infer(const CompiledMethod& method, const raw_frame& frame, Decoded& code,
                    std::uint32_t step);

  const Memory& memory_;
  const Memory& metadata_;
  const NameLayout& layout_;
  const Rule rule_;
  AgingMap<std::pair<std::uint64_t, std::uint32_t>, Decoded> decoded_;
};

}  // namespace jvmbpf
