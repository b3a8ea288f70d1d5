#pragma once

#include <string>

#include "tests/support/must.h"
#include "userspace/formats/recording/rewrite.h"
#include "userspace/profile/profile.h"

namespace jvmbpf::test {

// The bytes of a recording of a profile.
inline std::string recording_of(const Profile& profile) {
  std::string bytes;
  must(write_as_recording(profile, [&](std::string_view more) {
    bytes += more;
    return Result<void>{};
  }));
  return bytes;
}

}  // namespace jvmbpf::test
