#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace jvmbpf {

Result<std::string> gzip(std::string_view bytes);

}  // namespace jvmbpf
