#include "tests/support/namespaces.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "tests/support/child.h"

namespace jvmbpf::test {

bool ran_in_own_namespaces() {
  if (::getpid() == 1 && std::getenv("JVMBPF_TEST_IN_NAMESPACES") != nullptr) {
    output_of({"ip", "link", "set", "lo", "up"});
    return false;
  }
  const auto& test = *::testing::UnitTest::GetInstance()->current_test_info();
  Child inner{{"env", "JVMBPF_TEST_IN_NAMESPACES=1", "unshare", "--pid", "--fork", "--kill-child",
               "--mount-proc", "--net", std::filesystem::read_symlink("/proc/self/exe"),
               std::string{"--gtest_filter="} + test.test_suite_name() + '.' + test.name()}};
  const Outcome outcome = inner.wait(3 * kPatience);
  EXPECT_NE(outcome.out.find("[  PASSED  ] 1 test."), std::string::npos) << outcome;
  return true;
}

}  // namespace jvmbpf::test
