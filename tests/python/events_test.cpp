// Python's frames come with every event, and in every view.
#include "tests/python/jobs.h"
#include "tests/report/findings_of.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using PythonEvents = LiveTest;

TEST_F(PythonEvents, HaveItsFrames) {
  const Child job = start_ready(python_job({kDebianPython}, {"events"}));
  const std::pair<std::string, std::string> kPlaces[] = {
      {"page-faults", "jobs.touch_pages"},
      {"malloc", "jobs.touch_pages"},
      {"syscalls:sys_enter_getppid", "jobs.ask_parent"},
      {"uprobe:libc.so.6:getppid", "jobs.ask_parent"},
      {"offcpu,min=10ms", "jobs.read_slow_pipe"},
      {"io", "jobs.read_slow_pipe"}};
  Command arguments{"-p", job.pid_text(), "-d", "1.5"};
  for (const auto& [event, function] : kPlaces) arguments = arguments + Command{"-e", event};
  Recorder recorder{arguments};
  recorder.wait();
  for (const auto& [event, function] : kPlaces) {
    const Stacks main =
        recorder.weights({"-e", event.substr(0, event.find(',')), "--where", "thread=MainThread"});
    EXPECT_SHARE(whole(main).with_chain({"jobs.events", function}), main, 50) << event;
  }
}

TEST_F(PythonEvents, ResidentMemoryGoesToTheFunctionThatTouchedIt) {
  Recorder recorder{Command{"-e", "rss", "-d", "2", "--"} + python_job({kDebianPython}, {"grows"})};
  recorder.child().wait();
  const Stacks all = recorder.weights();
  EXPECT_SHARE(whole(all).with_chain({"jobs.grows", "jobs.touch_pages"}), all, 60);
}

TEST_F(PythonEvents, ThreadsListsThoseThatNeverWake) {
  const Child job = start_ready(python_job({kDebianPython}, {"threads"}));
  job.wait_for_cpu(kSecond / 10);
  const std::string threads = run_jvmbpf({"threads", "-p", job.pid_text()}).out;
  for (const char* text : {"idler", "jobs.idle", "threading.Event.wait", "MainThread"})
    EXPECT_THAT(threads, HasSubstr(text));
}

// As a JVM's thread waits for a worker of PySpark.
TEST_F(PythonEvents, FollowLeadsIntoAForkedWorker) {
  Recorder recorder{Command{"-e", "wall", "-d", "1.5", "--"} +
                    python_job({kDebianPython}, {"worker"})};
  recorder.child().wait();
  const Stacks asking =
      recorder.weights({"--follow", "--where", "state=sleeping", "--include", R"(^jobs\.ask$)"})
          .where([](const FoldedStack& stack) {
            return !stack.has_in_order({"[waits *", "jobs.ask"});
          });
  EXPECT_SHARE(asking.with_in_order({"jobs.ask", "[waits for MainThread]", "jobs.slow_answer"}),
               asking, 80);
}

TEST_F(PythonEvents, PoolsWithoutWorkAreIdle) {
  const Child job = start_ready(python_job({kDebianPython}, {"pool"}));
  Recorder recorder{{"-p", job.pid_text(), "-e", "wall", "--delay", "0.3", "-d", "0.5"}};
  recorder.wait();
  const auto threads = [&](const Command& view) {
    return recorder.weights(view).with("concurrent.futures.thread._worker").seconds() / 0.5;
  };
  EXPECT_NEAR(threads({}), 3, 0.5);
  EXPECT_NEAR(threads({"--no-idle"}), 1, 0.2);
}

TEST_F(PythonEvents, ReportsTellTheUsersCodeFromTheLibrarys) {
  const Recorder recorder = record_job({kDebianPython}, {"suspended"});
  const Stacks mine = recorder.stacks({"--only", "mine", "--annotate"});
  EXPECT_SHARE(mine.with_chain({"jobs.suspended_[0]", "jobs.handle_[0]", "jobs.fetch_[0]"}), mine,
               30);
  EXPECT_THAT(json_report(recorder.file()).dump(), HasSubstr(R"("kind":"python")"));
  const TempDir directory;
  for (const char* file : {"a.pb.gz", "a.html", "a.svg", "a.jfr", "a.otlp"})
    EXPECT_EQ(run_jvmbpf({"report", recorder.file(), "-o", directory / file}).status, 0) << file;
  EXPECT_EQ(stacks_of(directory / "a.pb.gz", {"--only", "mine", "--annotate"})
                .with_chain({"jobs.suspended_[0]", "jobs.handle_[0]"})
                .total(),
            mine.with_chain({"jobs.suspended_[0]", "jobs.handle_[0]"}).total());
}

TEST_F(PythonEvents, PerfsCopyGivesNativeFramesAndTheReason) {
  const Child job = start_ready(python_job({kDebianPython}, {"split"}));
  ::setenv("JVMBPF_PERF_COPY", "1", 1);
  const Recorder recorder = record_cpu_time(job, kSecond / 2);
  ::unsetenv("JVMBPF_PERF_COPY");
  const Stacks all = recorder.stacks();
  EXPECT_SHARE(all.with("_PyEval_EvalFrameDefault"), all, 99);
  EXPECT_THAT(recorder.facts().json, HasSubstr("it has no Python frames"));
}

}  // namespace
}  // namespace jvmbpf::test
