#pragma once

#include <cstdint>

#include "symbolizer/python/objects.h"

namespace jvmbpf {

// Whether a 3.13 interpreter counts its code objects at PythonRelease::likely_code_counter. It does
// not publish the place, and with a wrong one, walks would miss that code was replaced.
bool counts_code_where_expected(const PythonObjects& objects, std::uint64_t interpreter);

}  // namespace jvmbpf
