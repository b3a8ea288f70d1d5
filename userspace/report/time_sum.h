#pragma once

#include <algorithm>

#include "base/types.h"

namespace jvmbpf {

// Adds a time from an input, which can claim any. The sum stays between 0 and 146 years.
inline void add_time(Nanos& sum, Nanos more) {
  constexpr Nanos kMost = Nanos{1} << 62;
  sum += std::clamp<Nanos>(more, 0, kMost - sum);
}

}  // namespace jvmbpf
