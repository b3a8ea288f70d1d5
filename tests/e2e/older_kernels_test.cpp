// The two ways for older kernels, forced on this one. tools/kernels runs the real ones.

#include <cstdlib>

#include "tests/e2e/every_event.h"
#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

class OlderKernel : public LiveTestWith<const char*> {
 protected:
  OlderKernel() { ::setenv(GetParam(), "1", 1); }
  ~OlderKernel() override { ::unsetenv(GetParam()); }
};

TEST_P(OlderKernel, HasTheAgentsEventsAndWallAndThreads) {
  const TempDir folder;
  output_of({jvmbpf_program(), "agent", "--dir", folder.path()});
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Everything") +
                                Command{folder / "jvmbpf.jar"});
  Recorder recorder{Command{"-p", jvm.pid_text()} + kEventsOfEverything};
  recorder.wait_for_agent();
  jvm.wait_for_cpu(kSecond / 2);
  recorder.stop();
  const bool is_copied = recorder.facts().json.find("perf's copies") != std::string::npos;
  EXPECT_EQ(is_copied, std::string_view{GetParam()} == "JVMBPF_PERF_COPY");
  expect_each_event_of_everything(recorder.file());
  expect_threads_of_everything(run_jvmbpf({"threads", "-p", jvm.pid_text()}).out);
}

TEST_P(OlderKernel, TimesWaitsAndCallsOfAChild) {
  Recorder recorder{{"-e", "offcpu", "-e", "io", "--", "sh", "-c", "sleep 0.5 | cat; exit"}};
  recorder.wait();
  const auto seconds = [&](const char* event, const char* program, const char* frame) {
    const Outcome report = run_jvmbpf({"report", "-f", "folded", "-e", event, recorder.file()});
    return static_cast<double>(
               Stacks::parse(report.out).complete().rooted_at(program).with(frame).total()) /
           kSecond;
  };
  EXPECT_NEAR(seconds("offcpu", "sleep", "*clock_nanosleep*"), 0.5, 0.1);
  EXPECT_NEAR(seconds("io", "cat", "[pipe]"), 0.5, 0.2);
}

INSTANTIATE_TEST_SUITE_P(, OlderKernel, ::testing::Values("JVMBPF_OLD_KERNEL", "JVMBPF_PERF_COPY"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jvmbpf::test
