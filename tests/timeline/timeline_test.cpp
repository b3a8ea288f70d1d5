#include <gmock/gmock.h>
#include <re2/re2.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/report/findings_of.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

// Two JVMs in real time would hold each other up.
Fd wait_for_turn() {
  Fd file = must(open_read_only("/proc/self/exe"));
  EXPECT_EQ(::flock(file.get(), LOCK_EX), 0);
  return file;
}

// A JVM with a GC log, recorded from outside. The log and the JVM's own record read the clock at
// different instants, so the JVM runs in real time, where nothing can come between the two.
class CollectingJvm {
 public:
  CollectingJvm(const Jdk& jdk, const Command& flags,
                const Command& options = {"--java", "outside"})
      : jvm_(start_ready(in_real_time(1) +
                         java_main(jdk, "workloads.Collecting", log_flags(jdk) + flags))),
        logged_before_(must(read_file(folder_ / "gc.log")).size()),
        recorder_(Command{"-p", jvm_.pid_text()} + options) {}

  void order(const std::string& line) {
    const std::size_t printed = jvm_.out().size();
    jvm_.send_line(line);
    jvm_.wait_for([&] { return jvm_.out().find("done", printed) != std::string::npos; }, line);
  }

  // ZGC starts cycles by itself for a while after a burst, and the log would outrun the recording.
  void wait_for_a_quiet_log() const {
    jvm_.wait_for(
        [&] {
          const std::string before = log();
          ::usleep(300'000);
          return log() == before;
        },
        "the collector to rest");
  }

  // Ends the recording, and gives the JVM's part of the JSON report.
  json timeline() {
    recorder_.stop();
    return json_report(recorder_.file()).at("jvms").at(0);
  }
  [[nodiscard]] std::string report(const Command& options) const {
    return output_of(Command{jvmbpf_program(), "report", recorder_.file()} + options);
  }
  [[nodiscard]] std::string log() const {
    return must(read_file(folder_ / "gc.log")).substr(logged_before_);
  }
  // JDK 8 keeps its last lines in a buffer.
  std::string log_at_exit() {
    EXPECT_EQ(finish(jvm_).status, 0);
    return log();
  }
  [[nodiscard]] std::string facts() const { return recorder_.facts().json; }
  [[nodiscard]] const TempDir& folder() const { return folder_; }
  [[nodiscard]] const Child& child() const { return jvm_; }

 private:
  [[nodiscard]] Command log_flags(const Jdk& jdk) const {
    const std::string file = folder_ / "gc.log";
    return Command{"-Xms64m", "-Xmx64m", "-Xmn8m"} +
           (jdk.major == 8 ? Command{"-Xloggc:" + file, "-XX:+PrintGCApplicationStoppedTime"}
                           : Command{"-Xlog:gc,gc+phases,safepoint:" + file});
  }

  Fd turn_ = wait_for_turn();
  TempDir folder_{"/dev/shm"};  // The log is written during pauses, and must not wait for a disk.
  Child jvm_;
  std::size_t logged_before_;
  Recorder recorder_;
};

struct LoggedPause {
  std::string line;
  double seconds = 0;
  double stopped_seconds = 0;  // Of the safepoint that it was in.
};

std::vector<LoggedPause> pauses_in(const std::string& log) {
  std::vector<LoggedPause> pauses;
  std::istringstream lines{log};
  for (std::string line; std::getline(lines, line);) {
    double length = 0;
    if (RE2::PartialMatch(line, R"(\) (?:\w: )?Pause .* ([\d.]+)ms$)", &length)) {
      pauses.push_back({line, length / 1000});
    } else if (RE2::PartialMatch(line, R"(\[(?:Full )?GC [^c]\S.* ([\d.]+) secs)", &length) ||
               RE2::PartialMatch(line, R"(\[GC cleanup.* ([\d.]+) secs)", &length)) {
      pauses.push_back({line, length});
    } else if (pauses.empty() || pauses.back().stopped_seconds != 0) {
      continue;
    } else if (RE2::PartialMatch(line, R"(threads were stopped: ([\d.]+) seconds)", &length)) {
      pauses.back().stopped_seconds = length;
    } else if (RE2::PartialMatch(line, R"(Safepoint ".* Total: (\d+) ns)", &length)) {
      pauses.back().stopped_seconds = length / 1e9;
    }
  }
  return pauses;
}

void expect_same_heap_and_cause(const json& pause, const std::string& line) {
  const json& details = pause.at("details");
  if (details.contains("cause") && details.contains("heap_after")) {
    EXPECT_THAT(line, HasSubstr("(" + details.at("cause").get<std::string>() + ")"));
  }
  double after = 0;
  std::string unit;
  if (!details.contains("heap_after") ||
      !RE2::PartialMatch(line, R"(->(\d+)([KM]))", &after, &unit))
    return;
  const double scale = unit == "K" ? 1 << 10 : 1 << 20;
  EXPECT_NEAR(std::stod(details.at("heap_after").get<std::string>()), after * scale, scale) << line;
  EXPECT_EQ(pause.at("name").get<std::string>().ends_with("Full"),
            line.find("Full") != std::string::npos)
      << line;
}

void expect_pauses_as_logged(const Jdk& jdk, const std::string& collector, const Command& flags) {
  CollectingJvm jvm{jdk, Command{"-XX:+Use" + collector + "GC"} + flags};
  jvm.order(is_full_run() ? "young 100 60" : "young 8 100");
  jvm.order("full");
  jvm.wait_for_a_quiet_log();
  const json timeline = jvm.timeline();
  const json& pauses = timeline.at("gc_pauses").at("listed");
  const std::vector<LoggedPause> logged = pauses_in(jvm.log_at_exit());
  EXPECT_EQ(timeline.at("collector"), collector);
  ASSERT_GE(logged.size(), 9U);
  ASSERT_EQ(pauses.size(), logged.size()) << pauses << "\n" << jvm.log();
  EXPECT_EQ(timeline.at("gc_pauses").at("count"), logged.size());
  double worst = 0;
  std::size_t with_cause = 0;
  for (std::size_t i = 0; i < logged.size(); ++i) {
    const bool includes_stopping = pauses[i].at("details").contains("includes");
    const double seconds = includes_stopping ? logged[i].stopped_seconds : logged[i].seconds;
    const double error = std::abs(pauses[i].at("duration_s").get<double>() - seconds);
    worst = std::max(worst, error);
    EXPECT_LE(error, std::max(0.001, seconds / 10)) << pauses[i] << "\n" << jvm.log();
    with_cause += pauses[i].at("details").count("cause");
    expect_same_heap_and_cause(pauses[i], logged[i].line);
  }
  if (collector != "Z" && collector != "Shenandoah") {
    EXPECT_GE(with_cause, logged.size() / 2);
  }
  add_table_row("gc-pauses", fmt::format("{} | {} | {} | {} | {:.2f} ms", jdk.major, collector,
                                         logged.size(), pauses.size(), worst * 1000));
}

class Timeline : public JdkTest {
  void SetUp() override { REQUIRE_BPF(); }
};

TEST_P(Timeline, PausesOfG1MatchItsLog) {
  expect_pauses_as_logged(GetParam(), "G1", {"-XX:+ExplicitGCInvokesConcurrent"});
}
TEST_P(Timeline, PausesOfParallelMatchItsLog) {
  expect_pauses_as_logged(GetParam(), "Parallel", {});
}
TEST_P(Timeline, PausesOfSerialMatchItsLog) { expect_pauses_as_logged(GetParam(), "Serial", {}); }

TEST_P(Timeline, HasCompilationsSafepointsClassesAndSettings) {
  CollectingJvm jvm{
      GetParam(),
      {"-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,*::branchy", "-Xbatch"}};
  jvm.order("compile");
  jvm.order("keep");
  jvm.order("dump");
  const json timeline = jvm.timeline();
  std::string tiers;
  for (const json& each : timeline.at("compilations").at("listed")) {
    if (each.at("name") == "workloads.Collecting.branchy") tiers += each.at("details").at("tier");
  }
  EXPECT_THAT(tiers, testing::StartsWith("34")) << timeline;
  EXPECT_GE(timeline.at("compilations").at("count"), 2);
  EXPECT_THAT(timeline.at("deoptimizations").dump(),
              ContainsRegex("unstable_if[^[]*workloads.Collecting.branchy"));
  EXPECT_THAT(timeline.at("safepoints").dump(), HasSubstr("ThreadDump"));
  EXPECT_GE(timeline.at("classes_loaded"), 1);
  EXPECT_LT(timeline.at("classes_loaded"), 200);  // Not those from before the recording.
  EXPECT_EQ(timeline.at("settings").at("MaxHeapSize"), std::to_string(64 << 20));
  const std::string maps = must(read_file(proc_path(jvm.child().pid(), "maps")));
  EXPECT_THAT(maps, testing::Not(ContainsRegex("jvmbpf|uprobes")));
}

TEST_P(Timeline, HistogramCountsAClassesBytes) {
  CollectingJvm jvm{GetParam(), {}, {"-e", "histogram"}};
  jvm.order("keep");
  jvm.timeline();
  const Stacks classes = Stacks::parse(jvm.report({"-f", "folded"}));
  const int node_bytes = GetParam().major >= 27 ? 24 : 32;  // Headers are compact by default there.
  EXPECT_EQ(classes.with_leaf("workloads.Collecting$Node").total(), 50'000 * node_bytes) << classes;
  EXPECT_GT(classes.with_leaf("java.lang.Object[]").total(), 50'000 * 4);
  EXPECT_THAT(jvm.log(), testing::Not(HasSubstr("Full")));
}

TEST_P(Timeline, APauseAtEitherEndCountsWithItsPartInTheRecording) {
  const Child jvm = start_ready(java_main(GetParam(), "workloads.Collecting",
                                          {"-XX:+UseSerialGC", "-Xmx1g", "-Xmn900m", "-Xms1g"}));
  for (int i = 0; i < 200; ++i) jvm.ask("keep");  // So that the collection takes a while.
  jvm.send_line("full");
  jvm.wait_for_cpu(30 * kMillisecond);
  jvm.signal(SIGSTOP);
  const Command options{"-p", jvm.pid_text(), "--java", "outside"};
  const auto expect_one_full_pause = [](const Recorder& recorder, double least,
                                        const char* result) {
    const json timeline = json_report(recorder.file()).at("jvms").at(0);
    const json& pauses = timeline.at("gc_pauses");
    ASSERT_EQ(pauses.at("listed").size(), 1U) << timeline;
    EXPECT_EQ(pauses.at("count"), 1);
    EXPECT_EQ(pauses.at("listed").at(0).at("name"), "Serial Full");
    EXPECT_EQ(pauses.at("listed").at(0).at("details").value("result", ""), result);
    EXPECT_FALSE(
        timeline.at("safepoints").at("listed").at(0).at("details").contains("stopping_us"));
    for (const char* kind : {"gc_pauses", "safepoints"}) {
      EXPECT_GE(timeline.at(kind).at("time_s"), least) << kind;
      EXPECT_LE(timeline.at(kind).at("time_s"), recorder.facts().duration_s + 0.1) << kind;
    }
  };

  Recorder throughout{options + Command{"-d", "0.5"}};
  throughout.wait();
  expect_one_full_pause(throughout, 0.5, "unfinished");

  Recorder to_its_end{options};
  ::usleep(200'000);
  jvm.signal(SIGCONT);
  jvm.wait_for_output("done full");
  to_its_end.stop();
  expect_one_full_pause(to_its_end, 0.2, "");
}

ON_EVERY_JDK_IN_A_FULL_RUN(Timeline, 8);

TEST(TimelineOfOneJdk, PausesOfConcurrentCollectorsMatchTheirLogs) {
  REQUIRE_BPF();
  // In so small a heap, two cycles can come within 10 ms, which the JVM's usual log can't hold.
  const Command longer_log{"-XX:+UnlockDiagnosticVMOptions", "-XX:LogEventsBufferEntries=100"};
  expect_pauses_as_logged(installed_jdks().back(), "Z", longer_log);
  expect_pauses_as_logged(default_jdk(), "Shenandoah", longer_log);
}

TEST(TimelineOfOneJdk, SaysWhenAConcurrentCollectorsLogOverflows) {
  REQUIRE_BPF();
  CollectingJvm jvm{
      default_jdk(),
      {"-XX:+UseZGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:LogEventsBufferEntries=2"}};
  jvm.order("young 3 100");
  jvm.order("full");
  jvm.timeline();
  EXPECT_THAT(jvm.facts(), HasSubstr("some pauses are only in totals"));
}

TEST(TimelineOfOneJdk, HistogramFindsAnIdleJvmOfTheWholeMachine) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Collecting"));
  Recorder recorder{{"-a", "-e", "histogram", "-d", "0.1"}};
  recorder.wait();
  EXPECT_EQ(recorder.stacks().with_leaf("java.lang.String").total(), 1);
}

TEST(TimelineOfOneJdk, TotalsStayExactWhenTheLogOverflows) {
  REQUIRE_BPF();
  CollectingJvm jvm{
      default_jdk(),
      {"-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:LogEventsBufferEntries=2"}};
  jvm.order("young 200 0");
  const json pauses = jvm.timeline().at("gc_pauses");
  EXPECT_EQ(pauses.at("count"), pauses_in(jvm.log()).size());
  EXPECT_LT(pauses.at("listed").size(), 200U);
  EXPECT_THAT(jvm.facts(), HasSubstr("some pauses are only in totals"));
}

TEST(TimelineOfOneJdk, NeedsOnlyOneOfLogsAndCounters) {
  REQUIRE_BPF();
  for (const std::string flag : {"-XX:-UsePerfData", "-XX:-LogEvents"}) {
    CollectingJvm jvm{default_jdk(), {"-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", flag}};
    jvm.order("young 3 100");
    const json pauses = jvm.timeline().at("gc_pauses");
    EXPECT_EQ(pauses.at("count"), 3) << flag;
    EXPECT_EQ(pauses.at("listed").size(), flag == "-XX:-LogEvents" ? 0U : 3U) << flag;
  }
}

TEST(TimelineOfOneJdk, FlightRecordersToolReadsIt) {
  REQUIRE_BPF();
  CollectingJvm jvm{default_jdk(), {"-XX:+UseG1GC", "-Xbatch"}};
  for (const char* order : {"young 2 100", "full", "compile"}) jvm.order(order);
  jvm.timeline();
  const std::string file = jvm.folder() / "timeline.jfr";
  static_cast<void>(jvm.report({"-o", file}));
  const std::string events = output_of({default_jdk().tool("jfr"), "print", file});
  for (const char* expected :
       {"jdk.GarbageCollection {", "name = \"G1New\"", "name = \"G1Full\"",
        "cause = \"System.gc()\"", "when = \"After GC\"", "operation = \"G1CollectFull\"",
        "jdk.Compilation {", "method = workloads.Collecting.branchy", "reason = \"unstable_if\"",
        "maxSize = 64.0 MB", "jvmArguments = \"-Xms64m"}) {
    EXPECT_THAT(events, HasSubstr(expected));
  }
}

}  // namespace
}  // namespace jvmbpf::test
