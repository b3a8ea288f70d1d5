#include <algorithm>
#include <csignal>

#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

using NativeProgram = LiveTest;

Stacks record_native_mode(const std::string& mode) {
  const Child program = start_ready(native_workload(mode));
  return record_cpu_time(program, kSecond / 2, {"-F", "1999"}).stacks();
}

Stacks reaching_main(const Stacks& stacks) {
  return stacks.with_chain({"native_workload", "_start", "__libc_start_main*"}).with("main");
}

TEST_F(NativeProgram, SamplesMatchCpuTimeAndReachStart) {
  // It runs only while it is recorded, so that both figures cover the same work.
  const Child program = start_ready(native_workload("spin"));
  program.signal(SIGSTOP);
  Recorder recorder{{"-p", program.pid_text(), "-F", "999"}};
  const Nanos before = program.cpu_time();
  program.signal(SIGCONT);
  program.wait_for_cpu(2 * kSecond);
  program.signal(SIGSTOP);
  recorder.stop();
  const double ticks = 999.0 * static_cast<double>(program.cpu_time() - before) / kSecond;
  const Stacks all = recorder.stacks();
  EXPECT_NEAR(static_cast<double>(all.total()), ticks, 0.05 * ticks);
  EXPECT_SHARE(reaching_main(all).with_chain(kSpinChain), all, 99);

  const RecordingFacts facts = recorder.facts();
  EXPECT_EQ(facts.samples, all.total());
  EXPECT_EQ(facts.complete, all.complete().total());
  EXPECT_THAT(facts.lost, ::testing::Each(::testing::Pair(::testing::_, 0)));
}

TEST_F(NativeProgram, HundredRunsOfTwentyMillisecondsReachStart) {
  Recorder recorder{
      Command{"-F", "999", "--", "sh", "-c", R"(for i in $(seq 100); do "$@"; done)", "sh"} +
      native_workload("spin", 0.02)};
  recorder.wait();
  const Stacks runs = recorder.stacks().rooted_at("native_workload");
  EXPECT_GE(runs.total(), 1700);
  EXPECT_SHARE(runs.with_chain({"native_workload", "_start"}), runs, 95);
  EXPECT_SHARE(runs.with_chain(kSpinChain), runs, 85);
  const Stacks loading = runs.with("_dl_start");
  EXPECT_SHARE(loading.with_chain({"_start", "_dl_start"}), loading, 100);
}

TEST_F(NativeProgram, UnwindsOutOfPltEntries) {
  const Child program = start_ready(native_workload("plt"));
  const Stacks all = record_cpu_time(program, 3 * kSecond, {"-F", "4999"}).stacks();
  EXPECT_SHARE(reaching_main(all).with_chain({"main", "run_plt"}), all, 99);
  EXPECT_GT(all.with_chain({"run_plt", "labs@plt"}).total(), 0) << all;
}

TEST_F(NativeProgram, UnwindsOutOfTheVdso) {
  const Stacks all = record_native_mode("vdso");
  EXPECT_SHARE(reaching_main(all).with_chain({"main", "run_vdso"}), all, 99);
  EXPECT_SHARE(all.with_chain({"run_vdso", "*clock_gettime*", "*"}), all, 50);
}

TEST_F(NativeProgram, UnwindsThroughASignalFrame) {
  const Stacks all = record_native_mode("signal");
  EXPECT_SHARE(reaching_main(all).with_chain({"main", "run_signal", "raise"}), all, 99);
  EXPECT_SHARE(all.with_in_order({"raise", "on_signal", "leaf"}), all, 80);
}

TEST_F(NativeProgram, KeepsEveryFrameOfADeepRecursion) {
  const Stacks all = record_native_mode("deep");
  EXPECT_SHARE(reaching_main(all), all, 99);
  const Stacks at_bottom = all.with("leaf");
  EXPECT_SHARE(at_bottom, all, 80);
  const Stacks exact = at_bottom.where([](const FoldedStack& stack) {
    return std::count(stack.frames.begin(), stack.frames.end(), "descend") == 1500;
  });
  EXPECT_SHARE(exact, at_bottom, 100);
}

// SIGUSR1 makes these modes change course, here in the middle of a recording.
Stacks record_across_change(const std::string& mode) {
  const Child program = start_ready(native_workload(mode));
  Recorder recorder{{"-p", program.pid_text(), "-F", "1999"}};
  program.wait_for_cpu(kSecond / 5);
  program.signal(SIGUSR1);
  program.wait_for_cpu(kSecond / 2);
  recorder.stop();
  return recorder.stacks();
}

TEST_F(NativeProgram, FollowsDlopen) {
  const Stacks all = record_across_change("dlopen");
  const Stacks before = all.with_chain({"main", "run_dlopen", "middle", "leaf"});
  const Stacks after = all.with_chain({"main", "run_dlopen", "plugin_entry", "plugin_leaf"});
  EXPECT_GE(before.total(), 300);
  EXPECT_GE(after.total(), 800);
  EXPECT_SHARE(after, all.minus(before), 98);
}

TEST_F(NativeProgram, FollowsExec) {
  const Stacks all = record_across_change("exec");
  const Stacks before = all.with_chain({"main", "run_exec", "middle", "leaf"});
  const Stacks after = all.with_chain({"main", "run_vdso"});
  EXPECT_GE(before.total(), 300);
  EXPECT_GE(after.total(), 800);
  EXPECT_SHARE(after, all.minus(before), 98);
}

TEST_F(NativeProgram, NamesABinaryThatWasDeletedOrReplaced) {
  for (const bool replace : {false, true}) {
    SCOPED_TRACE(replace ? "replaced" : "deleted");
    const TempDir directory;
    Command command = native_workload("spin");
    const std::string copy = directory / "copy";
    output_of({"cp", std::exchange(command[0], copy), copy});
    const Child program = start_ready(command);
    output_of({"rm", copy});
    if (replace) output_of({"cp", workloads_dir() + "/memcached_load", copy});

    const Stacks all = record_cpu_time(program, kSecond / 2, {"-F", "1999"}).stacks();
    EXPECT_SHARE(all.with_chain({"copy", "_start"}).with_chain(kSpinChain), all, 99);
  }
}

}  // namespace
}  // namespace jvmbpf::test
