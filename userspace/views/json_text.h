#pragma once

#include <nlohmann/json_fwd.hpp>

#include "userspace/formats/output.h"

namespace jvmbpf {

// One line of ASCII, so that no name in it can command a terminal.
void write_json_line(const nlohmann::ordered_json& json, Output& out);

}  // namespace jvmbpf
