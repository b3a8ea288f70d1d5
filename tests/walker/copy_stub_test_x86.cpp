// The VM calls copy stubs from C++, whose saved rbp then lies where a return address could.
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/workloads.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {
namespace {

class CopyStub : public JdkTest {};

// In one JVM of 64, the address of the thread that the caller has saved holds a call's opcode.
TEST_P(CopyStub, IsLeftWhateverItsCallerHasSaved) {
  const Child child = start_ready(java_workload(GetParam(), "socket", {"-XX:TieredStopAtLevel=1"}));
  TracedJvm jvm{child};
  const auto word = [&](std::uint64_t at) { return jvm.memory().get<std::uint64_t>(at).value(); };
  const auto is_generated = [&](std::uint64_t pc) {
    return pc - jvm.layout().code_cache.begin < jvm.layout().code_cache.size;
  };
  const frame_regs& at = jvm.registers();
  for (int steps = 0; !is_generated(at.pc) || at.fp != at.sp || is_generated(word(at.fp + 8));
       ++steps) {
    ASSERT_LT(steps, 1'000'000);
    jvm.step();
  }
  const std::uint64_t caller = word(at.fp + 8);

  const Fd memory{::open(proc_path(child.pid(), "mem").c_str(), O_WRONLY | O_CLOEXEC)};
  const std::uint64_t slot = word(at.fp) - 8;
  const std::uint64_t saved = word(slot);
  const std::uint64_t like_a_call = 0x7f46e80d26c0;
  ASSERT_EQ(::pwrite(memory.get(), &like_a_call, 8, static_cast<off_t>(slot)), 8);
  const WalkResult walk = jvm.walk();
  ASSERT_EQ(::pwrite(memory.get(), &saved, 8, static_cast<off_t>(slot)), 8);

  EXPECT_EQ(walk.stop, STOP_ROOT);
  ASSERT_GT(walk.frames.size(), 1U);
  EXPECT_EQ(+walk.frames[1].address, caller);
}

ON_EVERY_JDK(CopyStub, 25);

}  // namespace
}  // namespace jvmbpf::test
