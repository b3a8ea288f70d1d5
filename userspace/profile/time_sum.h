#pragma once

#include <algorithm>

#include "base/types.h"

namespace jvmbpf {

constexpr Nanos kMostTime = Nanos{1} << 62;

// Adds a time from an input, which can claim any. The sum stays between 0 and 146 years.
inline void add_time(Nanos& sum, Nanos more) { sum += std::clamp<Nanos>(more, 0, kMostTime - sum); }

}  // namespace jvmbpf
