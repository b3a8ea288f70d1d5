#include "symbolizer/hotspot/flush_stub.h"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf::test {
namespace {

TEST(FlushStub, IsLeftFromInsideItAndNowhereElse) {
  const std::string stub =  // As JDK 8 to 21 generate it.
      absl::HexStringToBytes("85f60f84110000000faef00fae3f4883c740ffce75f50faef0488bc2c3000000");
  const std::string bytes = std::string(32, '\x90') + stub + std::string(64, '\x90');
  const std::uint64_t return_address = 0x4000;
  const StackCopy code{VirtAddr{0x1000}, std::as_bytes(std::span{bytes})};
  const StackCopy stack{VirtAddr{0x8000}, std::as_bytes(std::span{&return_address, 1})};
  walk_position at{};
  at.regs.sp = 0x8000;
  at.interrupted = 1;
  for (std::uint64_t offset = 0; offset < 96; ++offset) {
    at.regs.pc = 0x1000 + offset;
    const auto caller = caller_of_flush_stub(at, code, stack);
    ASSERT_EQ(caller.has_value(), offset >= 32 && offset < 64) << offset;
    if (!caller) continue;
    EXPECT_EQ(caller->regs.pc, return_address);
    EXPECT_EQ(caller->regs.sp, 0x8008);
    EXPECT_EQ(caller->interrupted, 0);
  }
}

}  // namespace
}  // namespace jvmbpf::test
