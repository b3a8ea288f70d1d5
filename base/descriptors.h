#pragma once

#include <vector>

namespace jvmbpf {

// For a child that may outlive us, and must not keep our events, locks or terminal alive.
void close_all_descriptors_but(const std::vector<int>& kept);

}  // namespace jvmbpf
