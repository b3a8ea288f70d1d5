// C1 pushes two arguments for its slow subtype check, so the frame's size no longer leads to the
// return address, but to a slot that may hold a stale one.
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/workloads.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {
namespace {

class SubtypeCheck : public JdkTest {
 protected:
  // Stops at a call of the check from a method that a compiled one called.
  void SetUp() override {
    child_.wait_for_cpu(300 * kMillisecond);
    TracedJvm& jvm = jvm_.emplace(child_);
    const frame_regs& at = jvm.registers();
    const auto byte = [&](int from_pc) {
      return jvm.memory().get<std::uint8_t>(at.pc + from_pc).value();
    };
    const auto is_between_push_and_pop = [&] {
      return at.pc - jvm.layout().code_cache.begin < jvm.layout().code_cache.size &&
             byte(0) == 0xe8 && (byte(-1) & 0xf8) == 0x50 && (byte(6) & 0xf8) == 0x58;
    };
    for (int steps = 0; !is_between_push_and_pop() || jvm.walk().frames[1].kind != FRAME_COMPILED;
         ++steps) {
      ASSERT_LT(steps, 100'000);
      jvm.step();
    }
  }

  [[nodiscard]] std::uint64_t word(std::uint64_t address) const {
    return jvm_->memory().get<std::uint64_t>(address).value();
  }
  std::uint64_t exchange(std::uint64_t address, std::uint64_t value) const {
    const Fd memory{::open(proc_path(child_.pid(), "mem").c_str(), O_WRONLY | O_CLOEXEC)};
    const std::uint64_t before = word(address);
    EXPECT_EQ(::pwrite(memory.get(), &value, 8, static_cast<off_t>(address)), 8);
    return before;
  }

  Child child_ = start_ready(java_workload(GetParam(), "calls", {"-XX:TieredStopAtLevel=1"}));
  std::optional<TracedJvm> jvm_;
};
ON_EVERY_JDK(SubtypeCheck, 8);

TEST_P(SubtypeCheck, IsLeftAtItsCallWhateverTheFrameHolds) {
  TracedJvm& jvm = *jvm_;
  const frame_regs& at = jvm.registers();
  const auto addresses = [&] {
    std::vector<std::uint64_t> found;
    for (const raw_frame& frame : jvm.walk().frames) found.push_back(frame.address);
    return found;
  };
  const std::vector<std::uint64_t> right = addresses();
  const raw_frame second = jvm.walk().frames[1];
  // Its code follows a header.
  const std::uint64_t least = second.address + static_cast<std::uint32_t>(second.detail);
  std::uint64_t slot = at.sp + 16;
  for (; word(slot + 16) - least > 4096; slot += 8) ASSERT_LT(slot, at.sp + 1024);
  const std::uint64_t caller = word(slot + 16);

  // A walk checks the caller's caller too, so the stale words make up a whole frame of this method.
  const std::uint64_t frame_size = slot + 8 - at.sp;
  const std::uint64_t saved = exchange(slot, at.pc + 5);
  const std::uint64_t saved_above = exchange(slot + frame_size, caller);
  const std::vector<std::uint64_t> found = addresses();
  exchange(slot + frame_size, saved_above);
  exchange(slot, saved);
  ASSERT_GE(found.size(), 2U);
  EXPECT_EQ(found[1], right[1]);
}

// JDK 25's makes room on the stack before it writes to it.
TEST_P(SubtypeCheck, HasItsCallerOverWhatNativeCodeLeftOnTheStack) {
  TracedJvm& jvm = *jvm_;
  const frame_regs& at = jvm.registers();
  const frame_regs call = at;
  const raw_frame caller = jvm.walk().frames.front();
  const std::uint64_t native_return = jvm.walk().frames.back().address;
  for (std::uint64_t words = 1; words <= 16; ++words) exchange(call.sp - 8 * words, native_return);
  int steps = 0;
  for (jvm.step(); at.pc != call.pc + 5; jvm.step()) {
    ASSERT_LT(++steps, 1000);
    const WalkResult walk = jvm.walk();
    ASSERT_GE(walk.frames.size(), 2U);
    EXPECT_EQ(+walk.frames[1].address, +caller.address) << "at step " << steps;
  }
  EXPECT_GT(steps, 5);
}

}  // namespace
}  // namespace jvmbpf::test
