#pragma once

#include <span>
#include <string_view>

#include "userspace/formats/output.h"
#include "userspace/query/diff.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

using WriteSelection = Result<void>(const Selection& selection, Output& out);
using WriteDiff = Result<void>(const Diff& diff, Output& out);

struct Format {
  std::string_view name;
  std::string_view extensions;  // Separated by spaces; the first is the usual one.
  WriteSelection* write_selection;
  WriteDiff* write_diff = nullptr;
  bool binary = false;              // Never sent to a terminal.
  bool lists_every_sample = false;  // So they can't be summed while they are read.

  // Selects, and writes.
  Result<void> write(const Profile& profile, const View& view, Output& out) const;
};

// Text comes first.
std::span<const Format> report_formats();
// Both give nullptr for none.
const Format* format_named(std::string_view name);
const Format* format_of_path(std::string_view path);

}  // namespace jvmbpf
