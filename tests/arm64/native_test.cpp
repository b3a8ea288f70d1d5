// The arm64 rules for native code, on stacks and instructions made by hand.
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <vector>

#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf::test {
namespace {

using ::testing::ElementsAre;

constexpr std::uint64_t kStackBottom = 0x7000'0000;
constexpr std::uint64_t kUntabled = 0x10040;  // Where the instructions of a test go.
constexpr std::uint64_t kLeafPc = 0x20000;
constexpr std::uint64_t kCallerPc = 0x30004;
constexpr std::uint64_t kRootPc = 0x40004;
constexpr std::uint64_t kSignature = 0x0035'0000'0000'0000;

unwind_rule frame_rule(std::int32_t size, std::int16_t return_offset, std::int16_t fp_offset = 0) {
  return {.cfa_offset = size,
          .fp_offset = fp_offset,
          .cfa = CFA_REGISTER,
          .cfa_register = REG_SP,
          .return_register = static_cast<__u8>(return_offset == 0 ? int{REG_LR} : NO_REGISTER),
          .return_offset = return_offset};
}

class Arm64Native : public ::testing::Test {
 protected:
  Arm64Native() {
    x_[REG_SP] = kStackBottom;
    x_[REG_LR] = kCallerPc;
    rules_[kRootPc >> 16] = {.cfa = CFA_ROOT};
    rules_[kUntabled >> 16] = {.cfa = CFA_NO_TABLE};
    rules_[kCallerPc >> 16] = frame_rule(16, -8);  // It keeps no frame pointer.
  }

  void put_code(const std::vector<std::uint32_t>& code) { std::ranges::copy(code, &code_[16]); }

  std::vector<std::uint64_t> walk_from(std::uint64_t pc) {
    const StackCopy stack{VirtAddr{kStackBottom}, std::as_bytes(std::span{words_})};
    const StackCopy code{VirtAddr{kUntabled - 64}, std::as_bytes(std::span{code_})};
    const RuleLookup lookup = [&](VirtAddr at, unwind_rule& rule) {
      if (!rules_.contains(raw(at) >> 16)) return STOP_NO_MAPPING;
      rule = rules_[raw(at) >> 16];
      return STOP_NONE;
    };
    const WalkResult walk = walker_.run({position_at(VirtAddr{pc}, x_, 0), stack, code, lookup});
    stop_ = walk.stop;
    std::vector<std::uint64_t> pcs;
    for (const raw_frame& frame : walk.frames) pcs.push_back(frame.address);
    return pcs;
  }

  std::array<__u64, USER_REGISTERS> x_{};
  std::array<std::uint64_t, 512> words_{};
  std::array<std::uint32_t, 1024> code_{};
  std::map<std::uint64_t, unwind_rule> rules_;
  HostWalker walker_;
  stop_reason stop_ = STOP_NONE;
};

TEST_F(Arm64Native, StripsSignaturesInTheRegisterAndOnTheStack) {
  rules_[kLeafPc >> 16] = frame_rule(0, 0);
  x_[REG_LR] |= kSignature;
  words_[1] = kRootPc | kSignature;
  EXPECT_THAT(walk_from(kLeafPc), ElementsAre(kLeafPc, kCallerPc, kRootPc));
  EXPECT_EQ(stop_, STOP_ROOT);
}

TEST_F(Arm64Native, TheLinkRegisterIsKnownOnlyAtTheTop) {
  rules_[kLeafPc >> 16] = rules_[kCallerPc >> 16] = frame_rule(0, 0);
  EXPECT_THAT(walk_from(kLeafPc), ElementsAre(kLeafPc, kCallerPc));
  EXPECT_EQ(stop_, STOP_UNSUPPORTED_RULE);
}

TEST_F(Arm64Native, LeavesTheFirstPltEntryAtEachInstruction) {
  // stp x16, x30, [sp, #-16]!; adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17
  put_code({0xa9bf7bf0, 0x90000010, 0xf9400211, 0x91000210, 0xd61f0220, 0xa9bf7bfd});
  x_[17] = kUntabled + 20;  // A function that builds a frame.
  words_[3] = kRootPc;
  for (std::uint64_t pc = kUntabled; pc < kUntabled + 20; pc += 4) {
    x_[REG_SP] = kStackBottom + (pc == kUntabled ? 16 : 0);
    EXPECT_THAT(walk_from(pc), ElementsAre(pc, kCallerPc, kRootPc));
  }
}

TEST_F(Arm64Native, FindsTheWayOutOfALoopWithNoFrameRecord) {
  // ldr w1, [x0]; tbz w1, #0, done; b start; done: add sp, sp, #32; ret
  put_code({0xb9400001, 0x36000041, 0x17fffffe, 0x910083ff, 0xd65f03c0});
  words_[5] = kRootPc;
  x_[REG_FP] = kStackBottom + 32;  // Following it would skip the caller.
  EXPECT_THAT(walk_from(kUntabled), ElementsAre(kUntabled, kCallerPc, kRootPc));
}

TEST_F(Arm64Native, AfterAFramePointerTheCallersSpComesFromItsOwnRecord) {
  put_code({0x94000010, 0});  // bl, and no way on.
  x_[REG_FP] = kStackBottom;
  words_[0] = kStackBottom + 64;  // So the untabled frame has 64 bytes, with its record lowest.
  words_[1] = kCallerPc;
  words_[3] = kLeafPc + 4;  // Stale, and where a record at the top would put the next.
  words_[9] = kRootPc;
  rules_[kCallerPc >> 16] = frame_rule(32, -24, -32);
  EXPECT_THAT(walk_from(kUntabled), ElementsAre(kUntabled, kCallerPc, kRootPc));

  rules_[kCallerPc >> 16] = frame_rule(16, -8);
  EXPECT_THAT(walk_from(kUntabled), ElementsAre(kUntabled, kCallerPc));
  EXPECT_EQ(stop_, STOP_NO_TABLE);
}

TEST_F(Arm64Native, ASignalFrameGivesBackTheLinkRegister) {
  put_code({0xd2801168, 0xd4000001});  // mov x8, #139; svc #0
  rules_[kLeafPc >> 16] = frame_rule(0, 0);
  x_[REG_LR] = kUntabled;
  constexpr std::size_t kSavedX0 = 39;
  words_[kSavedX0 + REG_LR] = kCallerPc;
  words_[kSavedX0 + REG_SP] = kStackBottom + 800;
  words_[kSavedX0 + USER_REGISTERS] = kLeafPc + 8;
  words_[101] = kRootPc;
  EXPECT_THAT(walk_from(kLeafPc), ElementsAre(kLeafPc, kUntabled, kLeafPc + 8, kCallerPc, kRootPc));
}

TEST_F(Arm64Native, ANewThreadHasNoCaller) {
  put_code({0xd4000001, 0xf100001f});  // svc #0; cmp x0, #0
  rules_[kUntabled >> 16] = frame_rule(0, 0);
  words_[1] = kRootPc;
  x_[8] = 220;
  x_[1] = kStackBottom;
  EXPECT_THAT(walk_from(kUntabled + 4), ElementsAre(kUntabled + 4));
  EXPECT_EQ(stop_, STOP_ROOT);
  x_[0] = 4711;
  EXPECT_THAT(walk_from(kUntabled + 4), ElementsAre(kUntabled + 4, kCallerPc, kRootPc));
}

}  // namespace
}  // namespace jvmbpf::test
