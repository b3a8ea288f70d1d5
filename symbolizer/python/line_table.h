#pragma once

#include <cstdint>
#include <string>

namespace jvmbpf {

// A code object's co_lnotab or co_linetable.
struct PythonLineTable {
  int minor = 0;  // Of the release, since there are three forms.
  std::int32_t first_line = 0;
  std::string bytes;

  // 0 if it has none. `instruction` is f_lasti until 3.10, and then counts code units.
  [[nodiscard]] std::uint32_t line_of(std::uint32_t instruction) const;
};

}  // namespace jvmbpf
