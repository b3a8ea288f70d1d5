// Hazards of the code that runs inside a JVM.
#include <sys/syscall.h>

#include <csignal>

#include "base/clock.h"
#include "tests/hazards/linked_agent.h"
#include "tests/support/agent_view.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/timed_workload.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

TEST(AgentHazard, ASignalInsideMallocOnAForeignThreadKeepsErrnoAndTakesNoLock) {
  const TempDir folder;
  Child jvm = start_idle_jvm(default_jdk(), {}, preloading(folder, R"(
    #include <errno.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    #include <unistd.h>
    static void* churn(void* unused) {
      prctl(PR_SET_NAME, "foreign");
      free(malloc(5000));
      for (errno = 1234; errno == 1234;) free(malloc(5000));  // Too large for a lock-free path.
      _exit(3);
    }
    __attribute__((constructor)) static void start(void) {
      pthread_create(&(pthread_t){0}, NULL, churn, NULL);
    })"));
  AgentLink link{jvm.pid(), {}};
  ASSERT_EQ(await_agent(link), "on");
  const auto tid = static_cast<std::uint32_t>(std::stoul(task_named(jvm, "foreign").filename()));
  for (int i = 0; i < 50; ++i) {
    const Nanos asked = now();
    ::syscall(SYS_tgkill, raw(jvm.pid()), tid, SIGURG);
    const AgentAnswer* answer = nullptr;
    jvm.wait_for(
        [&] {
          link.poll();
          return (answer = link.feed()->answers.next_answer(tid, asked)) != nullptr;
        },
        "an answer");
    ASSERT_EQ(answer->header.code, channel::AnswerCode::kNotJavaThread);
  }
  expect_silent_exit(jvm);
}

TEST(AgentHazard, ASleepingThreadIsNeverWoken) {
  REQUIRE_BPF();
  const Command flags{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+EnableDynamicAgentLoading"};
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Waiting", flags) +
                          Command{"parked", "spinning"});
  const auto sleeps = [task = task_named(jvm, "parked")] {
    return number_after(must(read_file(task / "status")), "voluntary_ctxt_switches:").value();
  };
  Recorder recorder{
      {"-p", jvm.pid_text(), "-F", "999", "--java", "agct", "-e", "cpu", "-e", "wall"}};
  wait_for_agent(jvm, channel::State::kOn);
  const auto before = sleeps();
  jvm.wait_for_cpu(kSecond / 2);
  recorder.stop();
  EXPECT_EQ(sleeps(), before);
  EXPECT_GT(recorder.stacks({"-e", "wall"}).with("workloads.Waiting.parkForEver").total(), 0);
  expect_silent_exit(jvm);
}

TEST(AgentHazard, SignalsStopWhenTheProgramTakesTheirHandler) {
  const TempDir folder;
  Child jvm = start_idle_jvm(default_jdk(), {}, preloading(folder, R"(
    #include <signal.h>
    static void on_urgent(int number) {}
    static void take_over(int number) { signal(SIGURG, on_urgent); }
    __attribute__((constructor)) static void install(void) { signal(SIGWINCH, take_over); })"));
  AgentLink link{jvm.pid(), {}};
  EXPECT_FALSE(link.answers_signals());
  ASSERT_EQ(await_agent(link), "on");
  EXPECT_TRUE(link.answers_signals());
  jvm.signal(SIGWINCH);
  jvm.wait_for([&] { return !link.answers_signals(); }, "the end of signals");
  EXPECT_THAT(link.notes(), Contains(HasSubstr("took over SIGURG")));
  expect_silent_exit(jvm);
}

// A copy of JDK 8's JVM that calls itself update 3xx has the version, though not the fault.
TEST(AgentHazard, CompiledCodeIsNotAskedForBefore8u382) {
  REQUIRE_ROOT();
  SKIP_UNLESS(find_jdk(8) != nullptr, "needs JDK 8");
  const TempDir folder;
  const std::string original =
      output_of({"find", find_jdk(8)->home + "/", "-name", "libjvm.so", "-printf", "%p", "-quit"});
  folder.write("libjvm.so", output_of({"env", "LC_ALL=C", "sed", "-E",
                                       R"(s/25\.[0-9]{3}-b/25.372-b/g)", original}));
  Child jvm = start_idle_jvm(*find_jdk(8), {}, substituting(original, folder / "libjvm.so"));
  AgentLink link{jvm.pid(), {}};
  ASSERT_EQ(await_agent(link), "on");
  EXPECT_EQ(view_channel(jvm.pid()).granted & channel::kCompiledCode, 0U);
  EXPECT_THAT(link.notes(), Contains(HasSubstr("before 8u382")));
  expect_silent_exit(jvm);
}

TEST(AgentHazard, StubsAreNotAskedForBeforeJdk17) {
  for (const Jdk& jdk : installed_jdks()) {
    Child jvm = start_idle_jvm(jdk);
    AgentLink link{jvm.pid(), {}};
    ASSERT_EQ(await_agent(link), "on");
    EXPECT_EQ((view_channel(jvm.pid()).granted & channel::kStubs) != 0, jdk.major >= 17) << jdk;
    expect_silent_exit(jvm);
  }
}

TEST(AgentHazard, MethodIdsStopAtTheCapAndStayStoppedForTheNextRecorder) {
  const Command flags{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+EnableDynamicAgentLoading"};
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Methods", flags));
  const auto define_methods = [&](AgentLink& link, std::uint32_t count) {
    const std::string answered = jvm.out() + "done\n";
    jvm.send_line(std::to_string(count));
    jvm.wait_for([&] { return link.poll(), jvm.out() == answered; }, "the methods");
  };
  {
    AgentLink link{jvm.pid(), {}};
    ASSERT_EQ(await_agent(link), "on");
    define_methods(link, channel::kMaxMethodIds + 10'000);
    EXPECT_THAT(link.notes(), Contains(HasSubstr("stopped naming methods at 1000000")));
  }
  wait_for_agent(jvm, channel::State::kOff);
  AgentLink next{jvm.pid(), {}};
  ASSERT_EQ(await_agent(next), "on");
  const std::uint64_t before = view_channel(jvm.pid()).bytes_published;
  define_methods(next, 50'000);
  EXPECT_LT(view_channel(jvm.pid()).bytes_published - before, 50'000U);
  EXPECT_THAT(next.notes(), Contains(HasSubstr("stopped naming methods")));
  expect_silent_exit(jvm);
}

// JDK-7124710. The workload throws if its class is not of the edition that it last put in.
TEST(AgentHazard, ProbesNeverUndoAnotherToolsRedefinition) {
  REQUIRE_BPF();
  for (const int major : {17, 21}) {
    SKIP_UNLESS(find_jdk(major) != nullptr, "needs JDK 17 and 21");
    Child jvm = start_ready(java_main(*find_jdk(major), "workloads.Stressed"));
    const auto redefine = [&](int edition) {
      EXPECT_EQ(ask_timed(jvm, "redefine", edition), "done\n");
    };
    const auto stop = [&](Child& trace) {
      trace.signal(SIGINT);
      trace.wait();
      wait_for_agent(jvm, channel::State::kOff);
    };
    const Command method{"workloads.StressedCode$Redefined.probedEdition"};
    Child first = start_trace(jvm, method);
    redefine(1);
    stop(first);
    redefine(2);
    Child second =
        start_trace(jvm, method, major < 20 ? "another tool has changed" : "probes are in");
    stop(second);
    redefine(3);
  }
}

}  // namespace
}  // namespace jvmbpf::test
