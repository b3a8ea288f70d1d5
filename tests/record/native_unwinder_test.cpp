#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <map>

#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf {
namespace {

using ::testing::ElementsAre;

constexpr std::uint64_t kStack = 0x7000'0000;
constexpr std::uint64_t kLeaf = 0x10'0000, kCaller = 0x20'0000, kFirst = 0x30'0000;
constexpr unwind_rule kRootRule{.cfa = CFA_ROOT};
constexpr unwind_rule kNoTableRule{.cfa = CFA_NO_TABLE};

constexpr unwind_rule register_rule(user_register base, __s32 offset, __s16 fp_offset = 0) {
  return {.cfa_offset = offset,
          .fp_offset = fp_offset,
          .cfa = CFA_REGISTER,
          .cfa_register = static_cast<__u8>(base),
          .return_register = NO_REGISTER};
}

// A stack of one page, and functions that each have one rule for a megabyte of addresses.
class NativeUnwinder : public ::testing::Test {
 protected:
  NativeUnwinder() {
    registers_[REG_SP] = kStack;
    rules_[kFirst] = kRootRule;
  }

  std::vector<std::uint64_t> walk_from(std::uint64_t pc, std::uint32_t max_depth = 100) {
    const RuleLookup lookup = [&](VirtAddr address, unwind_rule& rule) {
      const auto found = rules_.find(raw(address) & ~0xfffffULL);
      if (found == rules_.end()) return STOP_NO_MAPPING;
      rule = found->second;
      return STOP_NONE;
    };
    const StackCopy stack{VirtAddr{kStack}, std::as_bytes(std::span{words_})};
    const StackCopy code{VirtAddr{kLeaf}, std::as_bytes(std::span{leaf_code_})};
    const WalkResult result = walker_.run({.start = position_at(VirtAddr{pc}, registers_, 0),
                                           .stack = stack,
                                           .process = code,
                                           .find_rule = lookup,
                                           .max_depth = max_depth});
    stop_ = result.stop;
    std::vector<std::uint64_t> addresses;
    for (const raw_frame& frame : result.frames) addresses.push_back(frame.address);
    return addresses;
  }

  void put_leaf_code(std::size_t offset, std::string_view bytes) {
    std::memcpy(&leaf_code_[offset], bytes.data(), bytes.size());
  }

  std::array<std::uint64_t, 512> words_{};
  std::array<char, 64> leaf_code_{};
  std::array<__u64, USER_REGISTERS> registers_{};
  std::map<std::uint64_t, unwind_rule> rules_;
  HostWalker walker_;
  stop_reason stop_ = STOP_NONE;
};

TEST_F(NativeUnwinder, RestoresTheFramePointerThatACallerNeeds) {
  rules_[kLeaf] = register_rule(REG_SP, 24, -16);
  rules_[kCaller] = register_rule(REG_BP, 16, -16);
  registers_[REG_BP] = 0xdead;
  words_[1] = kStack + 80;
  words_[2] = kCaller + 5;
  words_[11] = kFirst + 9;
  EXPECT_THAT(walk_from(kLeaf), ElementsAre(kLeaf, kCaller + 5, kFirst + 9));
  EXPECT_EQ(stop_, STOP_ROOT);
}

TEST_F(NativeUnwinder, CountsThePushInAPltEntry) {
  rules_[kLeaf] = register_rule(REG_SP, 8);
  rules_[kLeaf].cfa = CFA_PLT;
  rules_[kLeaf].cfa_addend = 11;
  words_[0] = kFirst + 1;
  words_[1] = kFirst + 2;
  EXPECT_THAT(walk_from(kLeaf + 6), ElementsAre(kLeaf + 6, kFirst + 1));
  EXPECT_THAT(walk_from(kLeaf + 11), ElementsAre(kLeaf + 11, kFirst + 2));
}

TEST_F(NativeUnwinder, FollowsTheLazyBindersFrameInRbx) {
  rules_[kLeaf] = register_rule(REG_SP, 16);
  rules_[kLeaf].bx_offset = -16;
  rules_[kCaller] = register_rule(REG_BX, 32);
  words_[0] = kStack + 800;
  words_[1] = kCaller + 5;
  words_[103] = kFirst + 9;
  EXPECT_THAT(walk_from(kLeaf), ElementsAre(kLeaf, kCaller + 5, kFirst + 9));
}

TEST_F(NativeUnwinder, TakesAllRegistersFromASignalFrame) {
  rules_[kLeaf] = {.cfa = CFA_SIGNAL};
  rules_[kCaller] = register_rule(REG_10, 0);
  words_[5 + 2] = kStack + 408;   // r10
  words_[5 + 15] = kStack + 400;  // rsp
  words_[5 + 16] = kCaller;       // rip, which is not a return address
  words_[50] = kFirst + 9;
  EXPECT_THAT(walk_from(kLeaf), ElementsAre(kLeaf, kCaller, kFirst + 9));
}

TEST_F(NativeUnwinder, StopsAtARegisterThatOnlyTheTopFrameHas) {
  rules_[kLeaf] = register_rule(REG_SP, 8);
  rules_[kCaller] = register_rule(REG_10, 0);
  words_[0] = kCaller + 5;
  EXPECT_THAT(walk_from(kLeaf), ElementsAre(kLeaf, kCaller + 5));
  EXPECT_EQ(stop_, STOP_UNSUPPORTED_RULE);
}

TEST_F(NativeUnwinder, KeepsTheCallerOfAnUntabledPrologue) {
  rules_[kLeaf] = rules_[kCaller] = kNoTableRule;
  put_leaf_code(16, "\x55\x48\x89\xe5");
  registers_[REG_BP] = kStack + 80;
  words_[0] = kCaller + 5;
  words_[11] = kFirst + 9;
  EXPECT_THAT(walk_from(kLeaf + 16), ElementsAre(kLeaf + 16, kCaller + 5, kFirst + 9));
}

TEST_F(NativeUnwinder, DoesNotTakeAZeroInRbpForTheRoot) {
  rules_[kLeaf] = kNoTableRule;
  EXPECT_THAT(walk_from(kLeaf + 16), ElementsAre(kLeaf + 16));
  EXPECT_EQ(stop_, STOP_NO_TABLE);
}

TEST_F(NativeUnwinder, TellsCloneParentFromChild) {
  rules_[kLeaf] = register_rule(REG_SP, 8);
  rules_[kLeaf].flags = RULE_AFTER_CLONE;
  words_[0] = kFirst + 9;
  EXPECT_THAT(walk_from(kLeaf + 16), ElementsAre(kLeaf + 16));
  EXPECT_EQ(stop_, STOP_ROOT);
  registers_[REG_AX] = 4711;
  EXPECT_THAT(walk_from(kLeaf + 16), ElementsAre(kLeaf + 16, kFirst + 9));
}

TEST_F(NativeUnwinder, SaysWhyAStackEndsEarly) {
  rules_[kLeaf] = register_rule(REG_SP, 8);
  words_.fill(kLeaf + 5);
  EXPECT_EQ(walk_from(kLeaf, 7).size(), 7U);
  EXPECT_EQ(stop_, STOP_TOO_DEEP);
  EXPECT_EQ(walk_from(kLeaf, 1000).size(), 513U);
  EXPECT_EQ(stop_, STOP_UNREADABLE_STACK);
  words_[0] = 0x4000'0000;
  EXPECT_THAT(walk_from(kLeaf), ElementsAre(kLeaf));
  EXPECT_EQ(stop_, STOP_NO_MAPPING);
}

}  // namespace
}  // namespace jvmbpf
