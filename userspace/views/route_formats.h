#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Both are empty if no request was recorded.
std::string routes_text(const Selection& selection);
nlohmann::ordered_json routes_json(const Selection& selection);

}  // namespace jvmbpf
