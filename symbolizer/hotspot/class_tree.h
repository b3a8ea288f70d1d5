#pragma once

#include <functional>
#include <string_view>

#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// The direct ones, newest first, for as long as `visit` returns true. Interfaces are Object's.
void visit_subclasses(const Memory& memory, const NameLayout& layout, std::uint64_t super,
                      const std::function<bool(std::uint64_t klass)>& visit);

// 0 if it has none of that name.
std::uint64_t find_subclass(const Memory& memory, const NameLayout& layout, std::uint64_t super,
                            std::string_view name);

}  // namespace jvmbpf
