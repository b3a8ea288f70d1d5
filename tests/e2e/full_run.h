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

// Unless it is a full run, or the JDKs were named.
inline bool picks_some_jdks() { return !is_full_run() && std::getenv("JVMBPF_JDKS") == nullptr; }

inline std::vector<Jdk> jdks_for_slowest_tests(int oldest) {
  return picks_some_jdks() ? std::vector{default_jdk()} : installed_jdks(oldest);
}

// The oldest and the newest.
inline std::vector<Jdk> jdks_for_slow_tests(int oldest) {
  std::vector<Jdk> jdks = installed_jdks(oldest);
  if (picks_some_jdks() && jdks.size() > 2) jdks.erase(jdks.begin() + 1, jdks.end() - 1);
  return jdks;
}

}  // namespace jvmbpf::test

// As ON_EVERY_JDK, with those.
#define ON_SOME_JDKS(suite, jdks)                       \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite); \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(jdks), ::testing::PrintToStringParamName())
#define ON_EVERY_JDK_IN_A_FULL_RUN(suite, oldest) \
  ON_SOME_JDKS(suite, ::jvmbpf::test::jdks_for_slow_tests(oldest))
#define ON_ONE_JDK_BUT_IN_A_FULL_RUN(suite, oldest) \
  ON_SOME_JDKS(suite, ::jvmbpf::test::jdks_for_slowest_tests(oldest))
