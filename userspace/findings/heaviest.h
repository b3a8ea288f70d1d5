#pragma once

#include <algorithm>

namespace jvmbpf {

// The entry with the largest value, in a map that has one.
template <typename Map>
const typename Map::value_type& heaviest_of(const Map& weights) {
  return *std::ranges::max_element(weights, {}, [](const auto& each) { return each.second; });
}

}  // namespace jvmbpf
