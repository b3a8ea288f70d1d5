// C2 inlines ArrayCopy.copy, which holds no safepoint. Only DebugNonSafepoints keeps a record of
// it.
#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

class PreciseInlining : public LiveTest {
 protected:
  struct Seen {
    Stacks in_c2_code;
    std::string report;
  };

  // The JVM waits for its compiler, so that `step` is compiled however busy the machine is. With
  // AVX-512, C2 would expand a copy of bytes in place, and keep no record of where that came from.
  static Seen record_from_start(const std::string& mode) {
    const Command options = {"-Xbatch", "-XX:+UnlockDiagnosticVMOptions",
                             "-XX:ArrayOperationPartialInlineSize=0"};
    Recorder recorder{Command{"-F", "999", "--java", mode, "--"} +
                      java_workload(default_jdk(), "arraycopy", options) + Command{"4"}};
    recorder.wait();
    const Command view = {"--include", "ArrayCopy.step", "--from", "-1"};
    return {recorder.stacks(view + Command{"--annotate"}).with("*_arraycopy*").with("*.step_[j]"),
            run_jvmbpf(Command{"report", recorder.file()} + view).out};
  }
};

TEST_F(PreciseInlining, AutoShowsTheInlinedCallerOfAStub) {
  const auto [stacks, report] = record_from_start("auto");
  EXPECT_SHARE(stacks.with_chain({"*.ArrayCopy.step_[j]", "*.ArrayCopy.copy_[i]"}), stacks, 95);
  EXPECT_THAT(report, ::testing::Not(::testing::HasSubstr("DebugNonSafepoints")));
}

TEST_F(PreciseInlining, WithoutItTheReportSaysHowToGetIt) {
  EXPECT_THAT(record_from_start("outside").report, ::testing::HasSubstr("-XX:+DebugNonSafepoints"));
}

}  // namespace
}  // namespace jvmbpf::test
