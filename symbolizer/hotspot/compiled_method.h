#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/frame.h"
#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// What an nmethod's debug data says of inlining, copied so that it outlasts the code.
struct CompiledMethod {
  static constexpr std::uint32_t kNoScope = ~std::uint32_t{0};
  static constexpr FrameId kNotNamed{~std::uint32_t{0}};

  // One method at one bytecode, within those that it is inlined into.
  struct Scope {
    std::uint32_t caller;  // An earlier scope, or kNoScope.
    std::uint16_t method;  // An index into `methods`.
    std::uint16_t bci;
    FrameId frame = kNotNamed;
  };
  // The code up to and including `end`, from the end of the previous range.
  struct Range {
    std::uint32_t end;
    std::uint32_t scope;
  };

  // Nothing if the code at `address` is not that compilation, or stopped being it meanwhile.
  static std::optional<CompiledMethod> read(const Memory& memory, const NameLayout& layout,
                                            std::uint64_t address, std::uint32_t compile_id);
  // While this holds, the JVM keeps every method that the code contains.
  static bool is_alive(const Memory& memory, const NameLayout& layout, std::uint64_t address,
                       std::uint32_t compile_id);

  [[nodiscard]] std::uint32_t scope_at(std::uint32_t pc_offset) const;
  [[nodiscard]] bool is_precise_at(std::uint32_t pc_offset) const;
  [[nodiscard]] std::size_t bytes() const;

  std::vector<Range> ranges;
  std::vector<Scope> scopes;
  std::vector<std::uint64_t> methods;
  std::uint64_t outer_method = 0;
  FrameId outer_frame = kNotNamed;  // With no line.
  std::uint32_t read_in_batch = 0;
  FrameKind tier = FrameKind::kC2;
  bool only_safepoints = false;  // Compiled without DebugNonSafepoints.
};

}  // namespace jvmbpf
