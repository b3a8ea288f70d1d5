#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/support/jdk.h"

// tools/completeness and tools/every-jdk set JVMBPF_FIGURES to a folder. The tests then run longer,
// and leave their figures there as rows of Markdown tables.
namespace jvmbpf::test {

inline const char* figures_folder() { return std::getenv("JVMBPF_FIGURES"); }

inline bool is_full_run() { return figures_folder() != nullptr; }

inline void add_table_row(const std::string& table, const std::string& cells) {
  if (!is_full_run()) return;
  std::ofstream{fmt::format("{}/{}", figures_folder(), table), std::ios::app} << "| " << cells
                                                                              << " |\n";
}

// The oldest and the newest, unless it is a full run or the JDKs were named.
inline std::vector<Jdk> jdks_for_slow_tests(int oldest) {
  std::vector<Jdk> jdks = installed_jdks(oldest);
  if (!is_full_run() && std::getenv("JVMBPF_JDKS") == nullptr && jdks.size() > 2)
    jdks.erase(jdks.begin() + 1, jdks.end() - 1);
  return jdks;
}

}  // namespace jvmbpf::test

// As ON_EVERY_JDK, with those.
#define ON_EVERY_JDK_IN_A_FULL_RUN(suite, oldest)                                            \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite);                                      \
  INSTANTIATE_TEST_SUITE_P(, suite,                                                          \
                           ::testing::ValuesIn(::jvmbpf::test::jdks_for_slow_tests(oldest)), \
                           ::testing::PrintToStringParamName())
