// The built program, on JVMs that were warm before it came. tools/accuracy runs every case on every
// JDK.
#include "tests/support/planted.h"

#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "tests/api/own_jvm.h"
#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;

const Command kDebugNonSafepoints = {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"};

Recorder record_planted(const Child& jvm, const Command& options = {}) {
  return record_cpu_time(jvm, 600 * kMillisecond, Command{"-F", "4999"} + options);
}

void expect_right_method(const Stacks& stacks, const std::string& name) {
  const PlantedShares shares{stacks};
  if (has_check_or_load(name)) {
    EXPECT_SHARE(shares.heavy, shares.all, kLeastInHeavy);
  }
  EXPECT_LE(percent(shares.cheap, shares.all), kMostInCheap) << shares.cheap;
}

// In parts, so that they run side by side.
constexpr int kPlantedParts = 4;
using EveryPlantedCase = LiveTestWith<int>;
INSTANTIATE_TEST_SUITE_P(, EveryPlantedCase, ::testing::Range(0, kPlantedParts));

TEST_P(EveryPlantedCase, BlamesTheRightMethod) {
  const std::vector<std::string> names = planted_cases();
  ASSERT_GE(names.size(), 30);
  for (std::size_t i = GetParam(); i < names.size(); i += kPlantedParts) {
    SCOPED_TRACE(names[i]);
    const Child jvm = start_ready(planted(default_jdk(), names[i]));
    expect_right_method(record_planted(jvm).stacks(), names[i]);
  }
}

using WarmJvm = LiveTestWith<Jdk>;
ON_EVERY_JDK_IN_A_FULL_RUN(WarmJvm, 8);

TEST_P(WarmJvm, HasTheRightMethodAndLineInEveryMode) {
  const Child jvm = start_ready(planted(GetParam(), "MissFirst"));
  const std::string source =
      must(read_file(source_path("tests/workloads/java/workloads/PlantedCases.java")));
  const std::string before = source.substr(0, source.find("return next[(int) (x >>> 40)] * ODD"));
  const std::string line = std::to_string(std::ranges::count(before, '\n') + 1);
  for (const std::string mode : {"outside", "auto", "agct"}) {
    SCOPED_TRACE(mode);
    Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "--java", mode}};
    const std::string from = mode == "agct" ? recorder.wait_for_agent() : "0";
    jvm.wait_for_cpu(500 * kMillisecond);
    recorder.stop();
    const PlantedShares shares{recorder.stacks({"--from", from, "--lines", "--annotate"})};
    EXPECT_SHARE(shares.all.with_leaf("*$Miss.heavy:" + line + "_[i]"), shares.all, kLeastInHeavy);
  }
}

TEST_P(WarmJvm, HasTheRightMethodInC1sCode) {
  const Child jvm = start_ready(planted(GetParam(), "MissFirst", {"-XX:TieredStopAtLevel=1"}));
  const PlantedShares shares{record_planted(jvm).stacks({"--annotate"})};
  EXPECT_SHARE(shares.all.with_chain({"*.request_[*]", "*.heavy_[i]"}), shares.all, kLeastInHeavy);
}

// The agent's code map makes the JIT record more, and that would name the methods that heavy calls.
TEST_P(WarmJvm, ReadsTheSameWhenCompiledUnderTheRecorder) {
  const double share_if_warm_before = [&] {
    const Child warm = start_ready(planted(GetParam(), "Arithmetic"));
    const PlantedShares shares{record_planted(warm).stacks()};
    return percent(shares.heavy, shares.all);
  }();
  const Child jvm = start_ready(planted(GetParam(), "Arithmetic") + Command{"on-order"});
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "--java", "agct"}};
  recorder.wait_for_agent();
  jvm.send_line("");
  jvm.wait_for_output("warm");
  const std::string warm = recorder.time_now();  // Until then C1's code, which inlines less, runs.
  jvm.wait_for_cpu(3 * kSecond);
  recorder.stop();
  const Stacks compiled = PlantedShares{recorder.stacks({"--from", warm, "--annotate"})}.all;
  const Stacks heavy = compiled.with("*.heavy_[i]");
  EXPECT_EQ(heavy.with("*.mix_[i]").total(), 0) << heavy.with("*.mix_[i]");
  EXPECT_NEAR(percent(heavy, compiled), share_if_warm_before, 5) << compiled;
}

TEST_P(WarmJvm, NamesItsDispatchStubs) {
  for (const std::string kind : {"itable", "vtable"}) {
    const Child jvm =
        start_ready(java_workload(GetParam(), kind == "itable" ? "dispatch" : "override"));
    jvm.wait_for_cpu(300 * kMillisecond);
    const Stacks all = record_planted(jvm, {"--java", "outside"}).stacks().with("*.applyAll");
    Stacks stubs = all.with("itable *");
    stubs += all.with("vtable *");
    EXPECT_SHARE(stubs.with(kind + " stub"), stubs, 100);
  }
}

using Inlining = LiveTest;

TEST_F(Inlining, ReportsSayWhereTheEvidenceStops) {
  const Child jvm = start_ready(planted(default_jdk(), "Arithmetic"));
  const Recorder recorder = record_planted(jvm);
  EXPECT_THAT(run_jvmbpf({"report", recorder.file()}).out,
              ContainsRegex("may be code inlined there: [89][0-9.]+% in [^ ]*Arithmetic.heavy"));
  EXPECT_THAT(
      run_jvmbpf({"info", recorder.file()}).out,
      ContainsRegex("Top Java frame: .* recorded by the JVM, .* inferred, [89][0-9.]+% unknown"));
}

double percent_of_top_frames(const Recorder& recorder, const char* basis) {
  const auto top = nlohmann::json::parse(recorder.facts().json)["processes"][0]["jvm"]["top_frame"];
  const double all =
      top["recorded"].get<double>() + top["inferred"].get<double>() + top["unknown"].get<double>();
  return 100 * top[basis].get<double>() / all;
}

TEST_F(Inlining, InfoCountsWhatIsInferred) {
  const Child jvm = start_ready(planted(default_jdk(), "MissFirst"));
  const Recorder recorder = record_planted(jvm);
  EXPECT_GE(percent_of_top_frames(recorder, "inferred"), 90);
}

TEST_F(Inlining, AJvmStartedWithDebugNonSafepointsHasItsRecordUsed) {
  const Child jvm = start_ready(planted(default_jdk(), "Arithmetic", kDebugNonSafepoints));
  const Recorder recorder = record_planted(jvm);
  const PlantedShares shares{recorder.stacks()};
  EXPECT_SHARE(shares.heavy.with_leaf("*.twist"), shares.all, kLeastInHeavy);
  EXPECT_GE(percent_of_top_frames(recorder, "recorded"), 90);
}

TEST_F(Inlining, RecordingTurnsNoFlagOn) {
  const Child jvm =
      start_ready(planted(default_jdk(), "Divide", {"-XX:+UnlockDiagnosticVMOptions"}));
  const Recorder recorder{{"-p", jvm.pid_text()}};
  recorder.wait_for_agent();
  EXPECT_THAT(output_of({default_jdk().tool("jcmd"), jvm.pid_text(), "VM.flags", "-all"}),
              ContainsRegex("DebugNonSafepoints += false"));
}

// How near it comes depends on what the JIT happens to inline, so tools/accuracy judges that.
TEST_F(Inlining, ARealProgramIsFarNearerToItsFullRecordThanByTheNextPcDesc) {
  const std::string table = output_of({build_path("tools/benchmarks/accuracy/accuracy"),
                                       std::to_string(default_jdk().major), "text"});
  double within = 0, overlap = 0, old_within = 0, old_overlap = 0;
  ASSERT_EQ(std::sscanf(table.c_str() + table.find("| text |"),
                        "| text | %*d | %lf | %lf | %*f | %*f | %lf | %lf |", &within, &overlap,
                        &old_within, &old_overlap),
            4)
      << table;
  EXPECT_GT(within, old_within + 10) << table;
  EXPECT_GT(overlap, old_overlap + 10) << table;
}

TEST(InliningWithoutRoot, TimersBlameTheRightMethod) {
  const Kit kit;
  for (const std::string name : {"Divide", "CopyIntrinsic"}) {
    SCOPED_TRACE(name);
    const Child jvm = start_ready(unprivileged(planted(default_jdk(), name, {}, kit.path())));
    Child recorder = kit.start_recording(jvm);
    jvm.wait_for_cpu(kSecond);
    recorder.signal(SIGINT);
    const Outcome outcome = recorder.wait();
    ASSERT_EQ(outcome.status, 0) << outcome;
    expect_right_method(kit.stacks(), name);
  }
}

}  // namespace
}  // namespace jvmbpf::test
