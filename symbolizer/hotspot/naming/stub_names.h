#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// Names the code that the JVM generates for itself: adapters, runtime stubs and intrinsics.
class StubNames {
 public:
  StubNames(const VmStructs& vm, const Memory& memory, const NameLayout& layout);

  // `blob` is the CodeBlob that holds `pc`, or 0 in the interpreter.
  std::optional<std::string> name(std::uint64_t pc, std::uint64_t blob);

 private:
  // A StubCodeDesc: one of the many routines that share a blob.
  struct Routine {
    std::uint64_t begin, end, name;
  };

  [[nodiscard]] std::vector<Routine> read_routines(std::uint64_t head) const;
  [[nodiscard]] std::uint64_t find_routine_list() const;
  std::optional<std::string> routine_at(std::uint64_t pc);

  const VmStructs& vm_;
  const Memory& memory_;
  const NameLayout& layout_;
  std::uint64_t call_stub_return_;
  std::uint32_t begin_offset_;
  std::optional<std::uint64_t> list_;
  std::uint64_t head_ = 0;
  std::vector<Routine> routines_;
};

}  // namespace jvmbpf
