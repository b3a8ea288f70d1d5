#pragma once

#include <string_view>

#include "base/result.h"

namespace jvmbpf {

struct FoldedValue {
  double value = 0;
  int decimals = 0;  // How many it takes to write it exactly.
};

// The number that ends a line of folded stacks: 12, 1.5, 2e-05, or as a locale writes them. An
// error's message goes on from "line N".
Result<FoldedValue> parse_folded_value(std::string_view word);

}  // namespace jvmbpf
