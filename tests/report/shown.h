#pragma once

#include "tests/formats/shop_profile.h"
#include "userspace/views/summary.h"

namespace jvmbpf::test {

inline std::string report_of(const Profile& profile, std::string_view format,
                             const View& view = {}) {
  return must(write_to_string(
      [&](Output& out) { return format_named(format)->write(profile, view, out); }));
}

// For write_info, write_json_info and write_summary.
inline std::string written_by(Result<void> (*write)(const Profile&, Output&),
                              const Profile& profile) {
  return must(write_to_string([&](Output& out) { return write(profile, out); }));
}

}  // namespace jvmbpf::test
