#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

using OtherRuntime = LiveTest;

// The map has the pid that Node sees, and lies in a /tmp that only Node sees.
TEST_F(OtherRuntime, NodeInAContainerIsNamedThroughItsPerfMap) {
  SKIP_UNLESS(on_path("node") && on_path("bwrap"), "needs Node and bubblewrap");
  const char* script = R"(
    function inner(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
    function outer() { let x = 0; while (process.cpuUsage().user < 1e6) x = inner(x); }
    outer();)";
  Recorder recorder{
      Command{"-F", "999", "--"} +
      boxed({"--chdir", "/tmp"}, {"node", "--perf-basic-prof", "--no-turbo-inlining",
                                  "--interpreted-frames-native-stack", "-e", script})};
  recorder.wait();
  const Stacks node = recorder.stacks().rooted_at("node");
  EXPECT_SHARE(node.with_in_order({"_start", "node::Start", "*outer*", "*inner*"}), node, 70);
}

TEST_F(OtherRuntime, StrippedGoProgramHasWholeNamedStacks) {
  SKIP_UNLESS(on_path("go"), "needs Go");
  const TempDir directory;
  const std::string source = directory.write("gopher.go", R"(package main
//go:noinline
func inner(x int) int { for i := 0; i < 100000; i++ { x = x*31 + i }; return x }
//go:noinline
func outer() { for x := 0; ; { x = inner(x) } }
func main() { println("ready"); outer() }
)");
  output_of({"env", "GOPROXY=off", "GOTOOLCHAIN=local", "go", "build", "-ldflags=-s -w", "-o",
             directory / "gopher", source});
  const Child program = start_ready({directory / "gopher"});
  const Stacks all = record_cpu_time(program, kSecond / 2, {"-F", "1999"}).stacks();
  EXPECT_SHARE(all.complete().with_chain({"runtime.main", "main.main", "main.outer", "main.inner"}),
               all, 90);
}

}  // namespace
}  // namespace jvmbpf::test
