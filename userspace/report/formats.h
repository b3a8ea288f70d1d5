#pragma once

#include <span>
#include <string_view>

#include "userspace/profile/profile.h"
#include "userspace/profile/view.h"
#include "userspace/report/diff.h"
#include "userspace/report/output.h"

namespace jvmbpf {

struct Format {
  std::string_view name;
  std::string_view extensions;  // Separated by spaces; the first is the usual one.
  Result<void> (*write)(const Profile&, const View&, Output&);
  Result<void> (*write_diff)(const Diff&, Output&) = nullptr;
  bool binary = false;  // Never sent to a terminal.
};

std::span<const Format> report_formats();
// Both give nullptr for none.
const Format* format_named(std::string_view name);
const Format* format_of_path(std::string_view path);

// Each format has a file of its own.
Result<void> write_text(const Profile& profile, const View& view, Output& out);
Result<void> write_folded(const Profile& profile, const View& view, Output& out);
Result<void> write_json(const Profile& profile, const View& view, Output& out);
Result<void> write_html(const Profile& profile, const View& view, Output& out);
Result<void> write_svg(const Profile& profile, const View& view, Output& out);
Result<void> write_pprof(const Profile& profile, const View& view, Output& out);
Result<void> write_jfr(const Profile& profile, const View& view, Output& out);
Result<void> write_otlp(const Profile& profile, const View& view, Output& out);
Result<void> write_callgrind(const Profile& profile, const View& view, Output& out);

Result<void> write_text_diff(const Diff& diff, Output& out);
Result<void> write_folded_diff(const Diff& diff, Output& out);
Result<void> write_json_diff(const Diff& diff, Output& out);
Result<void> write_html_diff(const Diff& diff, Output& out);

}  // namespace jvmbpf
