#include "userspace/record/process/procfs.h"

#include <gtest/gtest.h>

#include "tests/support/child.h"

namespace jvmbpf::test {
namespace {

std::optional<std::string> name_given_comm(const std::string& comm) {
  const Child child =
      start_ready({"bash", "-c", "printf %s \"$0\" >/proc/$$/comm; echo ready; read", comm});
  return read_program_name(child.pid());
}

TEST(Procfs, NamesAKernelWorkerWithoutItsLastQueue) {
  EXPECT_EQ(name_given_comm("kworker/0:1-xfs"), "kworker/0:1");
  EXPECT_EQ(name_given_comm("kworker/u8:0+wg"), "kworker/u8:0");
  EXPECT_EQ(name_given_comm("kworker/R-netns"), "kworker/R-netns");  // It serves only that one.
  EXPECT_EQ(name_given_comm("my:own-program"), "my:own-program");
}

}  // namespace
}  // namespace jvmbpf::test
