#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/frame.h"
#include "base/memory.h"

namespace jvmbpf {

struct NameLayout;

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
  // A call's lies at its end and a poll's at its start. One that only DebugNonSafepoints records
  // describes the code that ends at it.
  struct PcDesc {
    std::uint32_t offset;
    std::uint32_t scope : 31;
    std::uint32_t has_values : 1;  // Locals, operands or locks, which only safepoints record.
  };

  // Nothing if the code at `address` is not that compilation, or stopped being it meanwhile.
  static std::optional<CompiledMethod> read(const Memory& memory, const NameLayout& layout,
                                            std::uint64_t address, std::uint32_t compile_id);
  // While this holds, the JVM keeps every method that the code contains.
  static bool is_alive(const Memory& memory, const NameLayout& layout, std::uint64_t address,
                       std::uint32_t compile_id);

  // The first at `offset` or after it, or null.
  [[nodiscard]] const PcDesc* next_pc_desc(std::uint32_t offset) const;
  [[nodiscard]] std::uint64_t method_of(std::uint32_t scope) const {
    return scope == kNoScope ? outer_method : methods[scopes[scope].method];
  }
  [[nodiscard]] std::size_t bytes() const;

  std::vector<PcDesc> pc_descs;  // In order of offset.
  std::vector<Scope> scopes;
  std::vector<std::uint64_t> methods;
  std::uint64_t outer_method = 0;
  FrameId outer_frame = kNotNamed;  // With no line.
  std::uint32_t read_in_batch = 0;
  FrameKind tier = FrameKind::kC2;
  bool is_native_wrapper = false;
};

// An nmethod's instructions.
struct CompiledCode {
  // An instruction whose fault is a check: a load from null, or in C1's code a division by zero.
  struct ImplicitCheck {
    std::uint32_t offset;
    std::uint32_t continuation;
  };

  // Nothing in the same cases as CompiledMethod::read().
  static std::optional<CompiledCode> read(const Memory& memory, const NameLayout& layout,
                                          std::uint64_t address, std::uint32_t compile_id);

  std::string bytes;
  std::vector<ImplicitCheck> implicit_checks;
  std::vector<std::uint32_t> throwing_calls{};  // Where they end, in order. Only C2 lists them all.
};

}  // namespace jvmbpf
