#pragma once

// Text for a terminal. Everything that passes through here comes out harmless.

#include <string>
#include <string_view>
#include <vector>

namespace jvmbpf {

// `text` after `prefix`, broken into lines that are indented as far as the prefix reaches.
std::string wrap(std::string_view prefix, std::string_view text);

// Rows of cells, the heading first. The last column is for names, and the rest align right.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace jvmbpf
