#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

using OtherRuntime = LiveTest;

// The map has the pid that Node sees, and lies in a /tmp that only Node sees.
TEST_F(OtherRuntime, NodeInAContainerIsNamedThroughItsPerfMap) {
  SKIP_UNLESS(on_path("node") && on_path("bwrap"), "needs Node and bubblewrap");
  const char* script = R"(
    function inner(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
    const startUp = process.cpuUsage();
    const end = 8 * (startUp.user + startUp.system);
    function outer() { let x = 0; while (process.cpuUsage().user < Math.max(end, 1e6)) x = inner(x); }
    outer();)";
  Recorder recorder{
      Command{"-F", "999", "--"} +
      boxed({"--chdir", "/tmp"}, {"node", "--perf-basic-prof", "--no-turbo-inlining",
                                  "--interpreted-frames-native-stack", "-e", script})};
  recorder.wait();
  const Stacks node = recorder.stacks().rooted_at("node");
  EXPECT_SHARE(node.complete().with_in_order({"_start", "node::Start", "*outer*", "*inner*"}), node,
               70);
}

TEST_F(OtherRuntime, NodeInAContainerIsNamedThroughItsJitdump) {
  SKIP_UNLESS(on_path("node") && on_path("bwrap"), "needs Node and bubblewrap");
  // Node writes its jitdump 2 MB at a time, so more code has to follow, and these two must not be
  // compiled again after that.
  const char* script = R"(
    function inner(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
    function outer(end) { let x = 0; while (process.cpuUsage().user < end) x = inner(x); }
    outer(process.cpuUsage().user + 2e5);
    for (let i = 0; i < 4000; i++) new Function(`return ${i}`)();
    outer(process.cpuUsage().user + 15e5);)";
  Recorder recorder{
      Command{"-F", "999", "--"} +
      boxed({"--chdir", "/tmp"}, {"node", "--perf-prof", "--no-turbo-inlining", "--no-sparkplug",
                                  "--no-concurrent-recompilation", "--turbo-filter=inner",
                                  "--interpreted-frames-native-stack", "-e", script})};
  recorder.wait();
  const Stacks node = recorder.stacks({"--from", "-0.8"}).rooted_at("node");
  EXPECT_SHARE(node.complete().with_in_order({"_start", "node::Start", "*outer*", "*inner*"}), node,
               70);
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

TEST_F(OtherRuntime, RustProgramHasWholeDemangledStacks) {
  SKIP_UNLESS(on_path("rustc"), "needs Rust");
  const TempDir directory;
  const std::string source = directory.write("crab.rs", R"(
    mod work {
      #[inline(never)]
      fn inner(x: u64) -> u64 { (0..100_000).fold(x, |x, i| (x ^ x >> 7).wrapping_mul(31) + i) }
      #[inline(never)]
      pub fn outer() { let mut x = std::process::id() as u64; while x != 0 { x = inner(x) } }
    }
    fn main() { println!("ready"); work::outer(); println!("done"); })");
  output_of({"rustc", "-O", "-o", directory / "crab", source});
  output_of({"strip", "-o", directory / "stripped", directory / "crab"});
  const auto stacks_in = [&](const std::string& program) {
    return record_cpu_time(start_ready({directory / program}), kSecond / 2, {"-F", "1999"})
        .stacks();
  };
  const Stacks named = stacks_in("crab");
  EXPECT_SHARE(
      named.with_in_order({"_start", "crab::main", "crab::work::outer", "crab::work::inner"}),
      named, 90);
  const Stacks stripped = stacks_in("stripped");
  EXPECT_SHARE(stripped.complete().with_in_order({"__libc_start_main*", "stripped+0x*"}), stripped,
               99);
}

}  // namespace
}  // namespace jvmbpf::test
