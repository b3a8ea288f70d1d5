// C1 pushes two arguments for its slow subtype check, so the frame's size no longer leads to the
// return address, but to a slot that may hold a stale one.
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/workloads.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {
namespace {

class SubtypeCheck : public JdkTest {};
ON_EVERY_JDK(SubtypeCheck, 8);

TEST_P(SubtypeCheck, IsLeftAtItsCallWhateverTheFrameHolds) {
  const Child child = start_ready(java_workload(GetParam(), "calls", {"-XX:TieredStopAtLevel=1"}));
  child.wait_for_cpu(300 * kMillisecond);
  TracedJvm jvm{child};
  const frame_regs& at = jvm.registers();
  const auto byte = [&](int from_pc) {
    return jvm.memory().get<std::uint8_t>(at.pc + from_pc).value();
  };
  const auto is_between_push_and_pop = [&] {
    return at.pc - jvm.layout().code_cache.begin < jvm.layout().code_cache.size &&
           byte(0) == 0xe8 && (byte(-1) & 0xf8) == 0x50 && (byte(6) & 0xf8) == 0x58;
  };
  const auto addresses = [&] {
    std::vector<std::uint64_t> found;
    for (const raw_frame& frame : jvm.walk().frames) found.push_back(frame.address);
    return found;
  };
  for (int steps = 0; !is_between_push_and_pop() || jvm.walk().frames[1].kind != FRAME_COMPILED;
       ++steps) {
    ASSERT_LT(steps, 100'000);
    jvm.step();
  }
  const std::vector<std::uint64_t> right = addresses();
  const raw_frame second = jvm.walk().frames[1];
  const auto word = [&](std::uint64_t address) {
    return jvm.memory().get<std::uint64_t>(address).value();
  };
  // Its code follows a header.
  const std::uint64_t least = second.address + static_cast<std::uint32_t>(second.detail);
  std::uint64_t slot = at.sp + 16;
  for (; word(slot + 16) - least > 4096; slot += 8) ASSERT_LT(slot, at.sp + 1024);
  const std::uint64_t caller = word(slot + 16);

  // A walk checks the caller's caller too, so the stale words make up a whole frame of this method.
  const Fd memory{::open(proc_path(child.pid(), "mem").c_str(), O_WRONLY | O_CLOEXEC)};
  const auto exchange = [&](std::uint64_t address, std::uint64_t value) {
    const std::uint64_t before = word(address);
    EXPECT_EQ(::pwrite(memory.get(), &value, 8, static_cast<off_t>(address)), 8);
    return before;
  };
  const std::uint64_t frame_size = slot + 8 - at.sp;
  const std::uint64_t saved = exchange(slot, at.pc + 5);
  const std::uint64_t saved_above = exchange(slot + frame_size, caller);
  const std::vector<std::uint64_t> found = addresses();
  exchange(slot + frame_size, saved_above);
  exchange(slot, saved);
  ASSERT_GE(found.size(), 2U);
  EXPECT_EQ(found[1], right[1]);
}

}  // namespace
}  // namespace jvmbpf::test
