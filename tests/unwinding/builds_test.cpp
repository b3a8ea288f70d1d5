// One C program, however it was built, linked, stripped or mapped.
#include <cstdlib>

#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

struct Build {
  std::string name;
  Command compiler;
  bool is_stripped = false;
};

std::ostream& operator<<(std::ostream& stream, const Build& build) { return stream << build.name; }

const Command kNoTables{"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"};
const Command kI386{"gcc", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"};

std::string compile_shapes(const Command& compiler, const TempDir& directory) {
  output_of(Command{compiler[0], "-O2", "-pthread", "-fno-optimize-sibling-calls"} +
            Command{compiler.begin() + 1, compiler.end()} +
            Command{PROGRAMS_DIR "/shapes.c", "-o", directory / "shapes"});
  return directory / "shapes";
}

// Each of the program's functions has its own callers, so a frame that is skipped shows.
bool has_right_callers(const FoldedStack& stack) {
  const auto under = [&](const std::string& callee, const Patterns& callers) {
    return !stack.has(callee) || std::ranges::any_of(callers, [&](const std::string& caller) {
      return stack.has_chain({caller, callee});
    });
  };
  const Patterns parts{"in_libc", "called_back", "switched", "grown",
                       "aligned", "large",       "timed",    "signalled"};
  return stack.has("work") && under("work", {"main", "worker"}) &&
         std::ranges::all_of(parts, [&](const auto& part) { return under(part, {"work"}); }) &&
         under("spin", {"switched", "grown", "aligned", "large", "on_signal*"}) &&
         (!stack.has("compare") || stack.has_in_order({"called_back", "*qsort*", "compare"})) &&
         (!stack.has("on_signal*") || stack.has_in_order({"signalled", "*raise", "on_signal*"}) ||
          stack.has_in_order({"signalled", "gsignal", "on_signal*"}));
}

void expect_whole_stacks(const Stacks& all, bool is_stripped) {
  const Stacks whole = all.complete().minus(all.with("[jvmbpf]"));  // Another test's hooks.
  EXPECT_GE(all.total(), 500);
  EXPECT_SHARE(whole, all, 99);
  if (is_stripped) return;
  EXPECT_SHARE(whole.where(has_right_callers), whole, 100);
  EXPECT_SHARE(whole.with_in_order({"_start", "main"}), whole.with("main"), 100);
  const Stacks at_work = whole.with("work");
  const auto has_named_root = [](const FoldedStack& stack) {
    return !stack.has_in_order({"*+0x*", "work"});
  };
  EXPECT_SHARE(at_work.where(has_named_root), at_work, 100);
  for (const char* function : {"compare", "switched", "grown", "aligned", "large", "timed",
                               "on_signal", "on_signal_with_details", "main", "worker"}) {
    EXPECT_GT(whole.with(function).total(), 0) << function;
  }
}

using BuiltProgram = LiveTestWith<Build>;

TEST_P(BuiltProgram, HasWholeStacks) {
  const Build& build = GetParam();
  SKIP_UNLESS(on_path(build.compiler[0]), "needs " + build.compiler[0]);
  const TempDir directory;
  const std::string path = compile_shapes(build.compiler, directory);
  if (build.is_stripped) output_of({"strip", path});
  const Child program = start_ready({path});
  expect_whole_stacks(record_cpu_time(program, kSecond / 2, {"-F", "2999"}).stacks(),
                      build.is_stripped);
}

INSTANTIATE_TEST_SUITE_P(
    Ways, BuiltProgram,
    ::testing::Values(
        Build{"Musl", {"musl-gcc"}},
        Build{"MuslStaticNoTables", Command{"musl-gcc", "-static", "-Os"} + kNoTables},
        Build{"MuslStaticStripped", Command{"musl-gcc", "-static"} + kNoTables, true},
        Build{"DebugFrame", Command{"gcc", "-g", "-gz"} + kNoTables},
        Build{"NoTables",
              Command{"gcc", "-fstack-clash-protection", "-fstack-protector-all"} + kNoTables},
        Build{"NoTablesWithFramePointers", Command{"gcc", "-fno-omit-frame-pointer"} + kNoTables},
        Build{"NoTablesStripped", Command{"gcc"} + kNoTables, true},
        Build{"Static", {"gcc", "-static"}}, Build{"I386", kI386},
        Build{"I386NoTables", kI386 + kNoTables},
        Build{"I386StaticStripped", kI386 + Command{"-static"} + kNoTables, true}),
    [](const auto& test) { return test.param.name; });

using MuslProgram = LiveTest;

TEST_F(MuslProgram, KeepsTheCallersOfABlockedThread) {
  SKIP_UNLESS(on_path("musl-gcc"), "needs musl-gcc");
  const TempDir directory;
  const Child program = start_ready({compile_shapes({"musl-gcc"}, directory)});
  const Stacks all = record_cpu_time(program, kSecond / 2, {"-e", "wall"}).stacks();
  const Stacks asleep = all.with("*nanosleep*");
  EXPECT_SHARE(asleep.complete().with_chain({"sleeper", "sleep_for_good", "sleep"}), asleep, 100);
}

using I386Program = LiveTest;

TEST_F(I386Program, KeepsTheCallersOfABlockedThread) {
  const TempDir directory;
  const Child program = start_ready({compile_shapes(kI386, directory)});
  const Stacks all = record_cpu_time(program, kSecond / 2, {"-e", "wall"}).stacks();
  const Stacks asleep = all.with("*nanosleep*");
  EXPECT_SHARE(asleep.complete().with_chain({"sleeper", "sleep_for_good", "sleep"}), asleep, 100);
}

TEST_F(I386Program, HasWholeStacksInPerfsCopy) {
  const TempDir directory;
  const Child program = start_ready({compile_shapes(kI386, directory)});
  ::setenv("JVMBPF_PERF_COPY", "1", 1);
  const Recorder recorder = record_cpu_time(program, kSecond, {"-F", "999"});
  ::unsetenv("JVMBPF_PERF_COPY");
  expect_whole_stacks(recorder.stacks(), false);
}

using ManyMappings = LiveTest;

TEST_F(ManyMappings, MadeBeforeTheRecordingCutNoStack) {
  const TempDir directory;
  const Child program = start_ready({compile_shapes({"gcc"}, directory), "30000"});
  expect_whole_stacks(record_cpu_time(program, kSecond / 2, {"-F", "2999"}).stacks(), false);
}

TEST_F(ManyMappings, MadeDuringTheRecordingCutNoStack) {
  const TempDir directory;
  const Child shell = start_ready({"sh", "-c", R"(echo ready; read line; exec "$0" 30000)",
                                   compile_shapes({"gcc"}, directory)});
  Recorder recorder{{"-p", shell.pid_text(), "-F", "2999"}};
  shell.send_line("");
  shell.wait_for_output("ready\nready");
  shell.wait_for_cpu(kSecond / 2);
  recorder.stop();
  const Stacks all = recorder.stacks().rooted_at("shapes");
  EXPECT_SHARE(all.complete(), all, 99);
  expect_whole_stacks(all.with("work"), false);
}

}  // namespace
}  // namespace jvmbpf::test
