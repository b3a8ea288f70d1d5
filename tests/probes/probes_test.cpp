#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "tests/support/cgroup.h"
#include "tests/support/guest.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Command probed_program() { return {workloads_dir() + "/probed_workload"}; }

Child start_probed_jvm(const Jdk& jdk, const Command& flags = {}) {
  return start_ready(java_main(jdk, "workloads.Probed", Command{"-XX:+UseSerialGC"} + flags));
}

void perform(const Child& workload, const std::string& line) {
  const std::size_t before = workload.out().size();
  workload.send_line(line);
  workload.wait_for([&] { return workload.out().find("done", before) != std::string::npos; }, line);
}

// The kernel shows a uprobe to anyone who reads the process's code: as a page of its own.
bool has_patched_code(const Child& child, const std::string& file) {
  const std::string maps = must(read_file(proc_path(child.pid(), "smaps")));
  for (std::size_t at = maps.find("r-xp"); at != std::string::npos;
       at = maps.find("r-xp", at + 1)) {
    if (maps.find(file, at) > maps.find('\n', at)) continue;
    return std::stoi(maps.substr(maps.find("Anonymous:", at) + 10, 24)) != 0;
  }
  return false;
}

Outcome record_briefly(const Command& arguments) {
  const TempDir directory;
  return run_jvmbpf(Command{"record", "-d", "0.1", "-o", directory / "a.data"} + arguments);
}

class Probes : public testing::Test {
  void SetUp() override { REQUIRE_BPF(); }
};

TEST_F(Probes, ATracepointAndAUprobeCountExactlyAndOnlyInTheTarget) {
  const Child target = start_ready(probed_program());
  const Child bystander = start_ready(probed_program());
  Recorder recorder{{"-p", target.pid_text(), "-e", "uprobe:counted_function", "-e",
                     "syscalls:sys_enter_getppid"}};
  EXPECT_TRUE(has_patched_code(target, "probed_workload"));
  EXPECT_FALSE(has_patched_code(bystander, "probed_workload"));
  for (const Child* child : {&target, &bystander}) {
    perform(*child, "calls 1000");
    perform(*child, "syscalls 777");
  }
  recorder.stop();
  const Stacks calls = weights_of(recorder.file());
  EXPECT_EQ(calls.total(), 1000);
  EXPECT_EQ(calls.complete().with_chain({"first_caller", "counted_function"}).total(), 750)
      << calls;
  EXPECT_EQ(calls.complete().with_chain({"second_caller", "counted_function"}).total(), 250);
  const Stacks syscalls = weights_of(recorder.file(), {"-e", "syscalls:sys_enter_getppid"});
  EXPECT_EQ(syscalls.total(), 777);
  EXPECT_EQ(syscalls.complete().with_in_order({"main", "ask_for_parent"}).total(), 777) << syscalls;
}

TEST_F(Probes, ACommandIsCountedFromItsFirstCall) {
  Recorder recorder{Command{"-e", "uprobe:counted_function,every=10", "-e", "uprobe:strtol", "--"} +
                    probed_program() + Command{"calls", "505"}};
  recorder.wait();
  EXPECT_EQ(weights_of(recorder.file()).total(), 505);
  EXPECT_LT(recorder.stacks().total(), 100);
  EXPECT_EQ(weights_of(recorder.file(), {"-e", "uprobe:strtol"}).with("main").total(), 1);
}

TEST_F(Probes, EveryThreadOfAJavaCommandIsCounted) {
  Recorder recorder{Command{"-e", "uprobe:JVM_Yield", "-e", "uprobe:JNI_CreateJavaVM", "--"} +
                    java_main(default_jdk(), "workloads.Probed")};
  perform(recorder.child(), "yield 40");
  recorder.child().send_line("exit 0");
  recorder.wait();
  EXPECT_EQ(weights_of(recorder.file()).total(), 40);
  EXPECT_EQ(weights_of(recorder.file(), {"-e", "uprobe:JNI_CreateJavaVM"}).total(), 1);
}

TEST_F(Probes, ALibraryAndAProcessThatComeLaterAreProbed) {
  const TempCgroup cgroup{CgroupVersion::kV2};
  Recorder recorder{{"--cgroup", cgroup.path(), "-e", "uprobe:plugin_leaf"}};
  const Child late = start_ready(cgroup.inside(probed_program()));
  perform(late, "plugin 1");
  const Command find_link{"grep", "-rq", "^link_type:.perf",
                          proc_path(recorder.child().pid(), "fdinfo")};
  late.wait_for([&] { return run(find_link).status == 0; }, "the probe");
  perform(late, "plugin 20");
  EXPECT_THAT(recorder.stop().err, HasSubstr("is waiting for a file"));
  const Stacks calls = weights_of(recorder.file()).with_chain({"plugin_entry", "plugin_leaf"});
  EXPECT_THAT(calls.total(), testing::AnyOf(20, 21));
}

TEST_F(Probes, AFileThatOnlyAContainerHasIsProbedUntilTheRecorderIsKilled) {
  const TempDir directory;
  const std::string copy = directory / "probed_workload";
  const Child target = start_ready({"unshare", "--mount", "sh", "-c",
                                    R"(mount -t tmpfs none "$0" && cp "$1" "$2" && exec "$2")",
                                    directory.path(), probed_program().front(), copy});
  const Command arguments{"-p", target.pid_text(), "-e", "uprobe:" + copy + ":counted_function"};
  Recorder recorder{arguments};
  perform(target, "calls 64");
  recorder.stop();
  EXPECT_EQ(weights_of(recorder.file()).with_leaf("counted_function").total(), 64);

  Recorder killed{arguments};
  ASSERT_TRUE(has_patched_code(target, "probed_workload"));
  killed.child().signal(SIGKILL);
  killed.child().wait();
  perform(target,
          "calls 100000000");  // With a trap in each, this would outlast the test's patience.
}

TEST_F(Probes, AHotTracepointIsThinnedAndItsTotalStaysExact) {
  const Child target = start_ready(probed_program());
  Recorder recorder{{"-p", target.pid_text(), "-e", "syscalls:sys_enter_getppid"}};
  perform(target, "syscalls 1000000");
  recorder.stop();
  EXPECT_EQ(weights_of(recorder.file()).total(), 1'000'000);
  EXPECT_LT(recorder.facts().samples, 200'000);
  EXPECT_THAT(run_jvmbpf({"info", recorder.file()}).out, HasSubstr("thinned"));
}

TEST_F(Probes, AHotUprobeIsDetached) {
  const Child target = start_ready(probed_program());
  Recorder recorder{{"-p", target.pid_text(), "-e", "uprobe:counted_function"}};
  perform(target, "calls 50000000");
  recorder.stop();
  const Stacks calls = weights_of(recorder.file());
  EXPECT_LT(calls.total(), 5'000'000);
  EXPECT_NEAR(percent(calls.with("first_caller"), calls), 75, 10);
  EXPECT_THAT(run_jvmbpf({"info", recorder.file()}).out, HasSubstr("detached"));
}

TEST_F(Probes, BeginAndEndLimitWhatIsRecorded) {
  Recorder recorder{Command{"--begin", "window_opens", "--end", "window_closes", "-F", "999", "-e",
                            "cpu", "-e", "uprobe:counted_function", "--"} +
                    probed_program() + Command{"windows", "50"}};
  recorder.wait();
  EXPECT_GT(recorder.stacks().with("work_inside").total(), 10);
  EXPECT_EQ(recorder.stacks().with("work_outside").total(), 0);
  const Stacks calls = weights_of(recorder.file(), {"-e", "uprobe:counted_function"});
  EXPECT_EQ(calls.total(), 50);
  EXPECT_EQ(calls.with("first_caller").total(), 50);
}

// The clock takes the path of a hardware counter: overflows, each weighing its period.
TEST_F(Probes, ASampledCounterAddsUpToWhatItCounted) {
  const Child target = start_ready(native_workload("spin"));
  Recorder recorder =
      record_cpu_time(target, 500 * kMillisecond, {"-F", "499", "-e", "cpu-clock", "-e", "cpu"});
  const auto ticks = static_cast<double>(recorder.stacks({"-e", "cpu"}).total());
  EXPECT_NEAR(static_cast<double>(weights_of(recorder.file()).total()) / kSecond, ticks / 499,
              ticks / 499 * 0.2);
}

TEST_F(Probes, AHardwareCounterWorksOrTheErrorListsWhatThereIs) {
  const Child target = start_ready(native_workload("spin"));
  if (run_jvmbpf({"list", "instructions"}).out.find("hardware counter") != std::string::npos) {
    const Recorder recorder = record_cpu_time(target, 300 * kMillisecond, {"-e", "instructions"});
    EXPECT_SHARE(weights_of(recorder.file()).with("leaf"), weights_of(recorder.file()), 90);
    return;
  }
  const Outcome outcome = record_briefly({"-p", target.pid_text(), "-e", "instructions"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("page-faults"));
}

TEST_F(Probes, AWrongNameGetsTheNearestOnes) {
  const Child target = start_ready(probed_program());
  for (const auto& [wrong, answer] : std::vector<std::pair<std::string, std::string>>{
           {"page-fault", "did you mean page-faults"},
           {"sched:sched_swtich", "did you mean sched:sched_switch"},
           {"uprobe:counted_fucntion", "did you mean counted_function"},
           {"uprobe:libc:mallco", "did you mean malloc"},
           {"uprobe:strlen", "one of several implementations"},
           {"usdt:hotspot", "usdt:PROVIDER:NAME"},
           {"page-faults,min=1ms", "takes no min="}}) {
    const Outcome outcome = record_briefly({"-p", target.pid_text(), "-e", wrong});
    EXPECT_NE(outcome.status, 0) << wrong;
    EXPECT_THAT(outcome.err, HasSubstr(answer));
  }
}

TEST_F(Probes, OneInTheKernelsLocksIsRefusedBesideEventsThatTakeThem) {
  const Child target = start_ready(probed_program());
  for (const char* probe : {"kprobe:_raw_spin_unlock_irqrestore", "lock:contention_begin"}) {
    const Outcome outcome = record_briefly({"-p", target.pid_text(), "-e", probe, "-e", "offcpu"});
    EXPECT_EQ(outcome.status, 2) << probe;
    EXPECT_THAT(outcome.err, HasSubstr("record it alone"));
  }
}

TEST_F(Probes, ListShowsWhatMatches) {
  const Child target = start_ready(probed_program());
  const std::string faults = run_jvmbpf({"list", "faults"}).out;
  EXPECT_THAT(faults, HasSubstr("page-faults"));
  EXPECT_THAT(faults, Not(HasSubstr("context-switches")));
  EXPECT_THAT(run_jvmbpf({"list", "sched:*switch"}).out, HasSubstr("sched:sched_switch"));
  EXPECT_THAT(run_jvmbpf({"list", "-p", target.pid_text(), "counted"}).out,
              HasSubstr("uprobe:probed_workload:counted_function"));
}

TEST_F(Probes, FaultsAndCallsShowUnderTheirJavaMethods) {
  const TempDir directory;
  const Child jvm = start_probed_jvm(default_jdk());
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "page-faults", "-e", "uprobe:JVM_Yield", "-e",
                     "uprobe:libjvm:SafepointSynchronize::begin"}};
  perform(jvm, "touch 2000 " + directory / "pages");
  perform(jvm, "yield 300");
  perform(jvm, "gc 3");
  recorder.stop();
  const Stacks faults = weights_of(recorder.file()).complete().with("workloads.Probed.touchPages");
  EXPECT_GE(faults.total(), 2000);
  EXPECT_LE(faults.total(), 2100);
  const Stacks yields = weights_of(recorder.file(), {"-e", "uprobe:JVM_Yield"});
  EXPECT_EQ(yields.complete().with_in_order({"*Probed.giveWay", "JVM_Yield"}).total(), 300)
      << yields;
  EXPECT_GE(weights_of(recorder.file(), {"-e", "uprobe:libjvm:SafepointSynchronize::begin"})
                .with_leaf("SafepointSynchronize::begin")
                .total(),
            3);
}

TEST_F(Probes, AUsdtProbeCountsExactly) {
  const auto jdk = find_jdk(8);
  SKIP_UNLESS(jdk, "needs JDK 8, whose build has USDT notes");
  const Child jvm = start_probed_jvm(*jdk);
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "usdt:hotspot:thread__yield"}};
  perform(jvm, "yield 123");
  recorder.stop();
  EXPECT_EQ(weights_of(recorder.file()).complete().with("*Probed.giveWay").total(), 123);
}

TEST_F(Probes, TtspSaysWhenLibjvmIsStripped) {
  const TempDir directory;
  const std::string home =
      std::filesystem::canonical(default_jdk().java()).parent_path().parent_path();
  const std::string libjvm = directory / "jdk/lib/server/libjvm.so";
  output_of({"mkdir", "-p", directory / "jdk/bin", directory / "jdk/lib/server"});
  output_of({"cp", home + "/bin/java", directory / "jdk/bin"});
  output_of({"cp", home + "/lib/libjli.so", directory / "jdk/lib"});
  // With no build id and no link, no debug file can be found.
  output_of({"strip", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", "-o", libjvm,
             home + "/lib/server/libjvm.so"});
  const Outcome outcome = record_briefly({"-e", "ttsp", "--", directory / "jdk/bin/java"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("libjvm.so is stripped"));
}

TEST_F(Probes, AKprobeCountsExactlyInAGuest) {
  REQUIRE_GUEST();
  const TempDir results;
  const Outcome outcome =
      run_in_guest(Command{build_path("jvmbpf"), "record", "-o", results / "a.data", "-e",
                           "kprobe:__x64_sys_getppid", "--"} +
                       probed_program() + Command{"syscalls", "200"},
                   results);
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Stacks calls = weights_of(results / "a.data");
  EXPECT_EQ(calls.complete().with_in_order({"ask_for_parent", "do_syscall_64"}).total(), 200)
      << calls;
}

class SafepointDelay : public JdkTest {};

TEST_P(SafepointDelay, ACountedLoopIsAtTheTop) {
  REQUIRE_BPF();
  const Child jvm = start_probed_jvm(
      GetParam(), {"-XX:-UseCountedLoopSafepoints", "-XX:-TieredCompilation", "-Xbatch"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "ttsp"}};
  perform(jvm, "delay 8");
  recorder.stop();
  const Stacks delays = weights_of(recorder.file(), {"--by", "thread"});
  const Stacks late = delays.rooted_at("late").with("workloads.Probed.countedLoop");
  EXPECT_GT(late.total(), 50 * kMillisecond) << delays;
  EXPECT_SHARE(late, delays, 60);
}
ON_EVERY_JDK(SafepointDelay, 8);

}  // namespace
}  // namespace jvmbpf::test
