#pragma once

#include <string>
#include <string_view>

namespace jvmbpf {

struct DemangledName {
  std::string name;
  std::string signature;  // `(int, char*) const`, for C++ only.
};

bool is_mangled(std::string_view symbol);

// C++ and Rust. Any other name, and one that would grow past 16 KB, stays as it is.
DemangledName demangle(const std::string& symbol);

// Among names for one address: the fewest leading underscores, then the shortest, then the first in
// bytewise order.
bool is_better_alias(std::string_view name, std::string_view other);

}  // namespace jvmbpf
