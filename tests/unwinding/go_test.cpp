// Go's changes of stack, with the `go` on PATH. tools/go-releases runs these for each release.
#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

class GoProgram : public LiveTest {
 protected:
  void SetUp() override {
    REQUIRE_BPF();
    SKIP_UNLESS(on_path("go"), "needs Go");
  }

  Stacks record_mode(const std::string& mode, const Command& flags = {}) {
    const bool calls_c = mode == "c";
    output_of(Command{"env", "GOPROXY=off", "GOTOOLCHAIN=local", "CC=gcc",
                      calls_c ? "CGO_ENABLED=1" : "CGO_ENABLED=0", "go", "build", "-o",
                      directory_ / "switches"} +
              flags + Command{PROGRAMS_DIR "/switches.go"} +
              (calls_c ? Command{PROGRAMS_DIR "/calls_c.go"} : Command{}));
    const Child program = start_ready({directory_ / "switches", mode});
    const Stacks all = record_cpu_time(program, kSecond / 2, {"-F", "2999"}).stacks();
    EXPECT_SHARE(all.complete(), all, 98);
    // A whole stack starts with a goroutine, a thread, or the scheduler's part of the system stack.
    const Stacks rooted = all.where([](const FoldedStack& stack) {
      const Patterns roots{"runtime.goexit", "runtime.mstart",    "runtime.rt0_go",
                           "runtime.mcall",  "runtime.morestack", "*gogo",
                           "runtime.clone",  "*clone3",           "*_[k]"};
      return std::ranges::any_of(
          roots, [&](const auto& root) { return matches(root, stack.frames.at(1)); });
    });
    EXPECT_SHARE(rooted, all.complete(), 100);
    return all.complete();
  }

 private:
  TempDir directory_;
};

TEST_F(GoProgram, KeepsItsGoroutineOnTheSystemStack) {
  const Stacks all = record_mode("allocate", {"-ldflags=-s -w"});
  const Stacks switched = all.with_in_order({"runtime.systemstack", "runtime.(*mheap).alloc*"});
  EXPECT_GE(switched.total(), 5);
  EXPECT_SHARE(switched.with_in_order({"runtime.main", "main.main", "main.allocate",
                                       "runtime.mallocgc", "runtime.systemstack"}),
               switched, 90);
}

TEST_F(GoProgram, KeepsItsGoroutineInTheVdso) {
  const Stacks all = record_mode("clock");
  EXPECT_SHARE(all.with_chain({"runtime.main", "main.main", "main.clock"}), all, 80);
}

TEST_F(GoProgram, KeepsItsGoroutineWhileItsStackGrows) {
  const Stacks copying = record_mode("grow").with_chain({"runtime.newstack", "runtime.copystack"});
  EXPECT_SHARE(copying.with_chain({"main.descend", "runtime.morestack", "runtime.newstack"}),
               copying, 95);
}

TEST_F(GoProgram, ChargesTheSchedulerToNoGoroutine) {
  const Stacks all = record_mode("yield");
  const Stacks scheduling = all.with_in_order({"runtime.gosched_m", "runtime.schedule"});
  EXPECT_SHARE(scheduling.with_chain({"switches", "runtime.mcall"}), scheduling, 100);
}

TEST_F(GoProgram, KeepsEachFrameOfNestedCallsToC) {
  const Stacks in_c = record_mode("c").with_leaf("in_c");
  EXPECT_SHARE(in_c.with_in_order({"main.main", "main.callC", "runtime.asmcgocall", "in_c"}), in_c,
               100);
  const Stacks innermost =
      in_c.with_in_order({"main.callC", "in_c", "again", "runtime.cgocallbackg1", "in_c", "again",
                          "runtime.cgocallbackg1", "in_c"});
  EXPECT_SHARE(innermost, in_c, 20);
}

}  // namespace
}  // namespace jvmbpf::test
