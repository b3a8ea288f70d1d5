#pragma once

// A JVM's activity in the text and JSON reports.

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "userspace/query/selection.h"

namespace jvmbpf {

std::string jvm_activity_text(const Selection& selection);
nlohmann::ordered_json jvm_activity_json(const Selection& selection);

}  // namespace jvmbpf
