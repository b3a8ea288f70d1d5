#include <gmock/gmock.h>

#include "symbolizer/hotspot/inlining/bytecode_paths.h"
#include "tests/inlining/small_nmethod.h"

namespace jvmbpf::test {
namespace {

using namespace std::string_literals;
using Basis = Attribution::Basis;
using ::testing::FieldsAre;

class SmallCode : public ::testing::TestWithParam<const InstructionSet*> {
 protected:
  Attribution at(std::uint32_t pc_offset) {
    const CodeGraph graph = CodeGraph::decode({small_.method, small_.code, *small_.machine, 0});
    return infer_attribution(small_.method, graph, graph.step_before(pc_offset).value(), small_);
  }
  SmallNmethod small_ = small_nmethod(*GetParam());
};
INSTANTIATE_TEST_SUITE_P(, SmallCode, ::testing::Values(&kX86Instructions, &kArm64Instructions),
                         [](const auto& each) { return each.index == 0 ? "x86" : "arm64"; });

TEST_P(SmallCode, ALoadBelongsToItsRangeCheck) {
  EXPECT_THAT(at(small_.after_load), FieldsAre(SmallNmethod::kLoads, 6, 6, Basis::kInferred, 0, 0));
}

TEST_P(SmallCode, ADivisionBelongsToItsCheckForZeroAndNotToTheNextCheck) {
  EXPECT_THAT(at(small_.after_division),
              FieldsAre(SmallNmethod::kDivides, 7, 7, Basis::kInferred, 0, 0));
}

TEST_P(SmallCode, ArithmeticBetweenTwoMethodsStaysWithTheirCaller) {
  EXPECT_THAT(at(small_.after_xor),
              FieldsAre(SmallNmethod::kCallsHeavy, 1, 10, Basis::kUnknown, 0, 0));
}

TEST_P(SmallCode, PcDescsBetweenSafepointsChangeNothing) {
  auto& pc_descs = small_.method.pc_descs;
  pc_descs.insert(pc_descs.begin(), {{small_.after_load, SmallNmethod::kCompares, 0},
                                     {small_.after_xor, SmallNmethod::kDivides, 0}});
  EXPECT_EQ(at(small_.after_load).scope, SmallNmethod::kLoads);
  EXPECT_EQ(at(small_.after_xor).scope, SmallNmethod::kCallsHeavy);
}

TEST_P(SmallCode, ALoadWithNoCheckBelongsToTheOnlyCalleeThatHasOne) {
  small_.code.implicit_checks.clear();
  auto& pc_descs = small_.method.pc_descs;
  pc_descs.erase(pc_descs.begin(), pc_descs.begin() + 2);
  // Without their traps, the first two branches are plain ones that go nowhere.
  small_.code.bytes.replace(small_.method.pc_descs[0].offset - 3 * small_.trap_size,
                            2 * small_.trap_size, 2 * small_.trap_size,
                            GetParam() == &kX86Instructions ? '\xf4' : '\0');
  const Attribution found = at(small_.after_load);
  EXPECT_EQ(small_.method.method_of(found.scope), 1 + SmallNmethod::kRequest);
  EXPECT_EQ(found.callee, 1 + SmallNmethod::kHeavy);
  EXPECT_EQ(found.call_bci, 1);
}

TEST_P(SmallCode, ACallThatCanThrowIsNoTrap) {
  small_.code.throwing_calls = {small_.method.pc_descs[1].offset};
  EXPECT_NE(at(small_.after_division).scope, SmallNmethod::kDivides);
}

TEST_P(SmallCode, UnreadableBytecodesLeaveTheCaller) {
  small_.sources = {};
  EXPECT_THAT(at(small_.after_xor),
              FieldsAre(SmallNmethod::kCallsHeavy, 0, UINT16_MAX, Basis::kUnknown, 0, 0));
}

// 0 iload_0, 1 ifeq 10, 4 invokestatic, 7 goto 13, 10 invokestatic, 13 ladd, 14 lreturn
const std::string kChoice = "\x1a\x99\0\x09\xb8\0\1\xa7\0\6\xb8\0\2\x61\xad"s;
// 0 iload_0, 1 ifle 11, 4 iaload, 5 iinc, 8 goto 0, 11 return
const std::string kLoop = "\x1a\x9e\0\x0a\x2e\x84\0\xff\xa7\xff\xf8\xb1"s;

TEST(BytecodePaths, LeaveOutTheBranchThatIsNotOnTheWay) {
  EXPECT_EQ(work_on(kChoice, {.from = 4})->may, BytecodeWork::kArithmetic);
  EXPECT_EQ(work_on(kChoice, {})->must, BytecodeWork::kArithmetic | BytecodeWork::kInvoke);
  EXPECT_FALSE(work_on(kChoice, {.from = 4, .to = 10}));
}

TEST(BytecodePaths, CountALoopOnlyIfItCanRepeat) {
  EXPECT_NE(work_on(kLoop, {.from = 4})->may & BytecodeWork::kLoop, 0);
  EXPECT_EQ(work_on(kLoop, {.from = 4, .to = 4})->may, BytecodeWork::kArithmetic);
  EXPECT_NE(work_on(kLoop, {.from = 4, .to = 4, .may_repeat = true})->may & BytecodeWork::kLoop, 0);
}

TEST(BytecodePaths, FollowEveryCaseOfASwitch) {
  // 1 tableswitch 5 to 6, 24 invokestatic, 27 return, 28 iaload, 29 return, 30 return
  const std::string table =
      "\x1a\xaa\0\0\0\0\0\x1d\0\0\0\5\0\0\0\6\0\0\0\x17\0\0\0\x1b"s + "\xb8\0\1\xb1\x2e\xb1\xb1"s;
  const auto work = work_on(table, {});
  EXPECT_EQ(work->may,
            BytecodeWork::kArithmetic | BytecodeWork::kInvoke | BytecodeWork::kArrayLoad);
  EXPECT_EQ(work->must, BytecodeWork::kArithmetic);
}

TEST(BytecodePaths, ThatMakeNoSenseMayDoAnything) {
  for (const std::string& code : {""s, "\xa7\x7f\0"s, "\xb8\0"s, "\xfe\xb1"s, "\xaa\0\0"s}) {
    EXPECT_EQ(work_on(code, {})->may, UINT8_MAX);
  }
}

}  // namespace
}  // namespace jvmbpf::test
