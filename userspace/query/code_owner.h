#pragma once

// Whose a frame of Java or Python is. Views ask here, so that none has to know the language.

#include <cstdint>
#include <string_view>

#include "base/frame.h"

namespace jvmbpf {

struct CodeOwner {
  enum Kind : std::uint8_t {
    kNobody,    // It is in neither language.
    kPlatform,  // The JDK, or Python's standard library.
    kLibrary,
    kUser,
  };

  Kind kind = kNobody;
  // The platform, or else as much of the package as tells one product from another. May be empty.
  std::string_view name{};
};

CodeOwner owner_of(const Frame& frame);
// Whether the platform wrote it or generated it.
bool is_platform_code(const Frame& frame);

}  // namespace jvmbpf
