#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <string>

// tools/completeness sets JVMBPF_FIGURES to a folder. The tests then run longer, and leave their
// figures there as rows of Markdown tables.
namespace jvmbpf::test {

inline const char* figures_folder() { return std::getenv("JVMBPF_FIGURES"); }

inline bool is_full_run() { return figures_folder() != nullptr; }

inline void add_table_row(const std::string& table, const std::string& cells) {
  if (!is_full_run()) return;
  std::ofstream{fmt::format("{}/{}", figures_folder(), table), std::ios::app} << "| " << cells
                                                                              << " |\n";
}

}  // namespace jvmbpf::test
