#include "userspace/views/layout.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace jvmbpf {

std::string wrap(std::string_view prefix, std::string_view text) {
  constexpr std::size_t kWidth = 100;
  std::string lines = printable(prefix);
  std::size_t column = prefix.size();
  const std::string safe = printable(text);
  for (const auto word : absl::StrSplit(safe, ' ', absl::SkipEmpty{})) {
    if (column > prefix.size() && column + 1 + word.size() > kWidth) {
      lines += "\n" + std::string(prefix.size(), ' ');
      column = prefix.size();
    } else if (column > prefix.size()) {
      lines += ' ';
      ++column;
    }
    lines.append(word.data(), word.size());
    column += word.size();
  }
  return lines + "\n";
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string lines;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      lines += fmt::format("  {:>{}}", printable(row[i]), i + 1 < row.size() ? widths[i] : 0);
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace jvmbpf
