#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "userspace/query/selection.h"

namespace jvmbpf {

// For a `watch` directory, the times when something grew. The text is empty if there are none.
std::string incidents_text(const Selection& selection);
nlohmann::ordered_json incidents_json(const Selection& selection);

}  // namespace jvmbpf
