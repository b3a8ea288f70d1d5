#pragma once

#include "userspace/query/diff.h"

namespace jvmbpf {

// Fills in the sides, `per` and `rate_unit`. Fails if a side lacks what `per` divides by.
Result<void> set_basis(const Selection& before, const Selection& after, std::optional<Per> per,
                       Diff& diff);

}  // namespace jvmbpf
