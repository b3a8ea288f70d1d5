#include <gmock/gmock.h>

#include <csignal>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/memory/allocators.h"
#include "tests/support/leaks_workload.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

constexpr double kLeakedBytes = 1000 * 500'000.0;

Stacks bytes_of(const Recorder& recorder, const std::string& event) {
  return Stacks::parse(run_jvmbpf({"report", recorder.file(), "-f", "folded", "-e", event}).out);
}

void leak_under(Recorder& recorder, const Child& jvm) {
  wait_for_malloc_hooks(jvm);
  jvm.send_line("leak");
  jvm.wait_for_output("leaked");
  recorder.stop();
}

void expect_only_the_leaks(const Jdk& jdk, const std::string& allocator) {
  Child jvm = start_ready(with_allocator(allocator, java_main(jdk, "workloads.Leaks")));
  ASSERT_THAT(must(read_file(proc_path(jvm.pid(), "maps"))), testing::HasSubstr(allocator));
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "leaks", "-e", "malloc"}};
  leak_under(recorder, jvm);
  EXPECT_EQ(finish(jvm).status, 0);

  const Stacks leaks = bytes_of(recorder, "leaks");
  EXPECT_SHARE(leaks.complete(), leaks, 99);
  EXPECT_GT(leaks.with_in_order({"*Leaks.keepInflater", "*Inflater.init", "inflateInit*"}).total(),
            0)
      << leaks;
  EXPECT_EQ(leaks.with("*Leaks.endInflater").with("inflateInit*").total(), 0) << leaks;
  // The JVM's runtime keeps memory of its own under that method, as when it has it compiled.
  const auto unsafe_bytes = [](const Stacks& stacks, const std::string& method) {
    const Stacks under = stacks.with_in_order({method, "*Unsafe.allocateMemory*", "malloc"});
    return static_cast<double>(under.minus(under.with("*Runtime*::*")).total());
  };
  EXPECT_NEAR(unsafe_bytes(leaks, "*Leaks.leak"), kLeakedBytes, kLeakedBytes / 10) << leaks;
  EXPECT_EQ(unsafe_bytes(leaks, "*Leaks.churn"), 0) << leaks;
  EXPECT_NEAR(unsafe_bytes(bytes_of(recorder, "malloc"), "*Leaks.churn"), 10 * kLeakedBytes,
              kLeakedBytes);
  add_table_row("leaks",
                fmt::format("{} | {} | {:+.1f}%", jdk.major, allocator,
                            100 * (unsafe_bytes(leaks, "*Leaks.leak") / kLeakedBytes - 1)));
}

class NativeMemory : public JdkTest {};

TEST_P(NativeMemory, LeaksNamesOnlyWhatIsNeverFreed) {
  REQUIRE_BPF();
  expect_only_the_leaks(GetParam(), "libc.so.6");
}

ON_EVERY_JDK(NativeMemory, 8);

TEST(MallocHooks, FindLeaksUnderJemallocAndTcmalloc) {
  REQUIRE_BPF();
  expect_only_the_leaks(default_jdk(), kJemalloc);
  expect_only_the_leaks(default_jdk(), kTcmalloc);
}

TEST(MallocHooks, LeaveTheJvmWorkingWhenTheRecorderIsKilled) {
  REQUIRE_BPF();
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Leaks"));
  Recorder killed{{"-p", jvm.pid_text(), "-e", "leaks"}};
  wait_for_malloc_hooks(jvm);
  killed.child().signal(SIGKILL);
  killed.child().wait();
  jvm.send_line("leak");
  jvm.wait_for_output("leaked");
  EXPECT_EQ(finish(jvm).status, 0);
}

TEST(MallocHooks, AreNotLoadedFromOutside) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Leaks"));
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "malloc", "--java", "outside", "-d", "0.5"}};
  recorder.wait();
  EXPECT_THAT(recorder.facts().json, testing::HasSubstr("no events that need the agent"));
  EXPECT_THAT(must(read_file(proc_path(jvm.pid(), "maps"))),
              testing::Not(testing::HasSubstr("jvmbpf-agent")));
}

}  // namespace
}  // namespace jvmbpf::test
