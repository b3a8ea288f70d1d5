#pragma once

#include <gtest/gtest.h>

#include <iosfwd>
#include <string>
#include <vector>

#include "tests/support/child.h"

namespace jvmbpf::test {

struct Jdk {
  int major = 0;
  std::string home;  // Holds bin/ and include/.

  [[nodiscard]] std::string tool(const std::string& name) const { return home + "/bin/" + name; }
  [[nodiscard]] std::string java() const { return tool("java"); }
};
std::ostream& operator<<(std::ostream& stream, const Jdk& jdk);  // "jdk17"

// Every installed JDK from `oldest` on, one for each major version, oldest first.
std::vector<Jdk> installed_jdks(int oldest = 8);
// Null if that version isn't installed.
const Jdk* find_jdk(int major);
// 17 if it is installed, or else the newest.
const Jdk& default_jdk();

using JdkTest = ::testing::TestWithParam<Jdk>;

}  // namespace jvmbpf::test

// Runs the TEST_P tests of a JdkTest suite on every JDK from `oldest` on.
#define ON_EVERY_JDK(suite, oldest)                                                              \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite);                                          \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(::jvmbpf::test::installed_jdks(oldest)), \
                           ::testing::PrintToStringParamName())
