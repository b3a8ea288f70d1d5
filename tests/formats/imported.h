#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/formats/input.h"
#include "userspace/views/format_table.h"

namespace jvmbpf::test {

// From a file whose name says nothing of its format.
inline Result<Profile> load_bytes(std::string_view bytes) {
  const TempDir folder;
  return load_profile({folder.write("input", bytes)});
}

inline std::string refusal_of(std::string_view bytes) {
  const auto profile = load_bytes(bytes);
  return profile ? "no refusal" : profile.error().text();
}

inline std::string report_of(const Profile& profile, std::string_view format,
                             const View& view = {}) {
  return must(write_to_string(
      [&](Output& out) { return format_named(format)->write(profile, view, out); }));
}

inline std::string folded_of(const Profile& profile, const View& view = {}) {
  return report_of(profile, "folded", view);
}

inline View plain_view(std::string event = "", std::vector<GroupKey> by = {}) {
  View view;
  view.event = std::move(event);
  view.by = std::move(by);
  return view;
}

inline View detailed_view(std::string event = "", std::vector<GroupKey> by = {}) {
  View view = plain_view(std::move(event), std::move(by));
  view.lines = view.annotate = true;
  return view;
}

inline std::uint64_t total_of(const Profile& profile, const std::string& event) {
  return must(select_samples(profile, plain_view(event))).total;
}

inline std::uint64_t samples_of(const Profile& profile, const std::string& event) {
  View view = plain_view(event);
  view.count = true;
  return must(select_samples(profile, view)).total;
}

}  // namespace jvmbpf::test
