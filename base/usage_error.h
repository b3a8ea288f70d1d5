#pragma once

#include <string>

#include "base/result.h"

namespace jvmbpf {

// The code of an error in how the program was called, which exits with status 2. No errno has it.
constexpr int kUsageErrorCode = -2;

inline Error usage_error(std::string message) { return Error{std::move(message), kUsageErrorCode}; }

// Blames `cause` on the value of `option`.
inline Error usage_error(std::string_view option, const Error& cause) {
  return usage_error(cause.message()).with_context(option).with_hint(cause.hint());
}

}  // namespace jvmbpf
