// Short lives, virtual threads, foreign functions, and what a recording leaves behind in a JVM.
#include <algorithm>

#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "tests/e2e/right_stacks.h"

namespace jvmbpf::test {
namespace {

constexpr const char* kWalkingModes[] = {"outside", "auto"};

bool is_complete_and_named(const FoldedStack& stack) {
  return stack.complete() && !stack.has("[jit]") && !stack.has("[unloaded]") &&
         !stack.has("[unknown*");
}

class EveryJdk : public LiveTestWith<Jdk> {};
class ShortLivedJvms : public LiveTestWith<Jdk> {};
ON_ONE_JDK_BUT_IN_A_FULL_RUN(ShortLivedJvms, 8);

TEST_P(ShortLivedJvms, AreCompleteAndNamed) {
  const std::string loop = R"(for i in $(seq 100); do "$@" || exit; done)";
  for (const char* mode : kWalkingModes) {
    SCOPED_TRACE(mode);
    Recorder recorder{Command{"-F", "999", "--java", mode, "--", "sh", "-c", loop, "sh"} +
                      short_lived_jvm(GetParam())};
    EXPECT_EQ(recorder.wait().out, "");
    const Stacks all = recorder.stacks();
    const Stacks jvms = all.minus(all.rooted_at("sh")).minus(all.rooted_at("seq"));
    const Stacks good = jvms.where(is_complete_and_named);
    EXPECT_SHARE(good, jvms, 95);
    EXPECT_SHARE(good.with_chain({"workloads.ShortLived.main", "workloads.Split.step"}), jvms, 10);
    add_table_row("short-lived", fmt::format("{} | {} | {:.2f} | {}", GetParam().major, mode,
                                             percent(good, jvms), jvms.total()));
  }
}

// Its mapped files, thread names, open files, and the files by which one attaches to it.
std::string footprint_of(const Child& jvm) {
  return output_of({"sh", "-c", R"(cd /proc/$0
    awk '$6 ~ /^\// {print $6}' maps | sort -u; sort -u task/*/comm; readlink fd/* | sort
    ls -d cwd/.attach_pid$0 root/tmp/.attach_pid$0 root/tmp/.java_pid$0; true)",
                    jvm.pid_text()});
}

TEST_P(EveryJdk, OutsideLeavesNoTrace) {
  Child jvm = start_ready(java_workload(GetParam(), "split"));
  jvm.wait_for_cpu(kSecond / 5);
  // A JVM opens its cgroup's files now and then, so one look can catch what isn't lasting.
  const auto steady_footprint = [&] {
    std::string seen;
    jvm.wait_for(
        [&] {
          const std::string earlier = std::exchange(seen, footprint_of(jvm));
          return earlier == seen;
        },
        "settling");
    return seen;
  };
  const std::string before = steady_footprint();
  EXPECT_THAT(before, ::testing::HasSubstr("libjvm.so"));
  const Stacks all = record_cpu_time(jvm, kSecond / 2, {"-F", "999", "--java", "outside"}).stacks();
  EXPECT_SHARE(all.with_chain(kSplitChain), all, 85);
  EXPECT_EQ(steady_footprint(), before);
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.out + outcome.err, "ready\n");
}

ON_EVERY_JDK(EveryJdk, 8);

class RecentJdk : public LiveTestWith<Jdk> {};

TEST_P(RecentJdk, VirtualThreadShowsAllFiftyFrames) {
  Child jvm = start_ready(java_workload(GetParam(), "virtual"));
  for (const char* mode : kWalkingModes) {
    SCOPED_TRACE(mode);
    const Stacks all =
        record_cpu_time(jvm, (is_full_run() ? 10 : 4) * kSecond, {"-F", "2999", "--java", mode})
            .stacks({"--by", "thread"});
    Stacks carriers = all.rooted_at("ForkJoinPool*");
    carriers += all.rooted_at("[virtual]");
    // A cut stack may be the virtual thread's, so it counts against the share.
    const Stacks its = carriers.where([](const FoldedStack& stack) {
      return !stack.complete() || stack.has("workloads.Virtual.*") ||
             stack.has("*.Continuation.yield*");
    });
    const Stacks whole = its.complete()
                             .with_in_order({"*.ForkJoinWorkerThread.run", "*.Continuation.run",
                                             "workloads.Virtual.run"})
                             .where([](const FoldedStack& stack) {
                               return std::count(stack.frames.begin(), stack.frames.end(),
                                                 "workloads.Virtual.descend") == 50;
                             });
    EXPECT_GE(its.total(), 1000);
    EXPECT_SHARE(whole, its, 99);
    add_table_row("virtual", fmt::format("{} | {} | {:.2f} | {}", GetParam().major, mode,
                                         percent(whole, its), its.total()));
  }
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.out + outcome.err, "ready\n");
}

TEST_P(RecentJdk, ForeignDowncallAndUpcallAreInOrder) {
  // Inlined, `inner` would hold no safepoint, and the JVM would keep no record of it.
  const Child jvm = start_ready(java_workload(
      GetParam(), "foreign", {"-XX:CompileCommand=dontinline,workloads.Foreign::inner"}));
  for (const char* mode : kWalkingModes) {
    SCOPED_TRACE(mode);
    const Stacks thread = record_cpu_time(jvm, 2 * kSecond, {"-F", "2999", "--java", mode})
                              .stacks({"--by", "thread"})
                              .rooted_at("foreign");
    const auto possible = [](const FoldedStack& stack) {
      return is_possible_stack("foreign", stack);
    };
    EXPECT_SHARE(thread.complete(), thread, 99.9);
    EXPECT_SHARE(thread.complete().where(possible), thread.complete(), 100);
    EXPECT_SHARE(thread.with_in_order(working_frames("foreign")), thread, 30);
  }
}

ON_EVERY_JDK(RecentJdk, 21);

}  // namespace
}  // namespace jvmbpf::test
