// Whether `diff` compares runs, seconds or requests.

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/e2e/live.h"
#include "tests/report/drawn_profile.h"
#include "tests/report/recorded.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

nlohmann::json diff_as_json(const Command& words) {
  return nlohmann::json::parse(output_of(Command{jvmbpf_program(), "diff", "-f", "json"} + words));
}

class DiffBasis : public ::testing::Test {
 protected:
  std::string saved(const DrawnProfile& drawn) {
    return folder_.write(std::to_string(++files_), recording_of(drawn.profile));
  }

  // One thread that never leaves its CPU, at 100 Hz.
  std::string batch_job(int ticks, bool is_whole) {
    DrawnProfile job{1, ticks * 10 * kMillisecond, 100};
    job.add("main;work", 0.0);
    for (int tick = 0; tick < ticks; ++tick) {
      job.profile.samples.push_back(
          {.time = tick * 10 * kMillisecond, .weight = 10 * kMillisecond, .stack = StackId{2}});
    }
    job.profile.run_length = is_whole ? job.profile.duration : 0;
    return saved(job);
  }

  std::string server(double cores, int requests, const std::string& sees_only = "") {
    return saved(DrawnProfile{static_cast<std::uint32_t>(files_), 10 * kSecond, 999}
                     .add("main;serve", cores)
                     .add_requests(requests, sees_only));
  }

  TempDir folder_;
  int files_ = 0;
};

TEST_F(DiffBasis, WholeRunsCompareByTheirTotals) {
  const Command both{batch_job(200, true), batch_job(237, true)};
  const Outcome outcome = run_jvmbpf(Command{"diff", "--fail-above", "5"} + both);
  EXPECT_THAT(outcome.out, HasSubstr("cpu per run: both are a command's whole run"));
  EXPECT_THAT(outcome.out, HasSubstr("Change   +18.5%"));
  EXPECT_THAT(outcome.err, HasSubstr("18.5% per run is above the limit of 5%"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(run_jvmbpf(Command{"diff", "--fail-above", "5", "--per", "second"} + both).status, 0);
  EXPECT_EQ(run_jvmbpf(Command{"diff", "-f", "folded"} + both).out, "main;work 200 237\n");
}

TEST_F(DiffBasis, ARecordingEqualsItsOwnFoldedStacks) {
  const std::string run = batch_job(200, true);
  const std::string folded = folder_.write("own", run_jvmbpf({"report", run, "-f", "folded"}).out);
  EXPECT_EQ(run_jvmbpf({"diff", folded, run, "--fail-above", "5"}).status, 0);
  EXPECT_EQ(run_jvmbpf({"diff", run, folded, "--fail-above", "5"}).status, 0);
}

TEST_F(DiffBasis, ScaledFoldedLinesKeepTheirSum) {
  DrawnProfile many{1, 10 * kSecond, 100}, brief{2, kSecond, 100};
  for (int i = 0; i < 200; ++i) many.add("main;f" + std::to_string(i), 0.002);
  brief.add("main;f0", 0.4);
  std::istringstream lines{run_jvmbpf({"diff", saved(many), saved(brief), "-f", "folded"}).out};
  double sum = 0, before = 0, after = 0;
  for (std::string stack; lines >> stack >> before >> after;) sum += before;
  EXPECT_NEAR(sum, static_cast<double>(many.profile.samples.size()) / 10, 1);
}

TEST_F(DiffBasis, DecimalsMakeFewSamplesNoSurer) {
  const Command both{folder_.write("a", "m;a 2.01\nm;b 2\n"),
                     folder_.write("b", "m;a 4.01\nm;b 2\n")};
  EXPECT_EQ(run_jvmbpf(Command{"diff", "--fail-above", "5"} + both).status, 0);
}

TEST_F(DiffBasis, APartOfARunIsNoWholeOne) {
  const std::string run = batch_job(200, true), merged = folder_ / "merged.data";
  const auto per_beside = [&](const Command& other) {
    return diff_as_json(Command{run} + other)["per"];
  };
  EXPECT_EQ(per_beside({run}), "run");
  EXPECT_EQ(per_beside({batch_job(200, false)}), "second");
  EXPECT_EQ(per_beside({run + "@0..1"}), "second");
  EXPECT_EQ(per_beside({run, "--from", "1"}), "second");
  for (const auto& [inputs, per] : {std::pair{Command{run}, "run"},
                                    {Command{run + "@0..1"}, "second"},
                                    {Command{run, run}, "second"}}) {
    output_of(Command{jvmbpf_program(), "merge", "-o", merged} + inputs);
    EXPECT_EQ(per_beside({merged}), per);
  }
}

TEST_F(DiffBasis, ServersCompareByTheCostOfARequest) {
  const std::string before = server(0.5, 1000), busier = server(1, 2000);
  const Outcome same = run_jvmbpf({"diff", before, busier, "--fail-above", "5"});
  EXPECT_EQ(same.status, 0) << same;
  EXPECT_THAT(same.out, HasSubstr("ms for each of 2,000 requests\nCompared cpu per request"));
  EXPECT_EQ(run_jvmbpf({"diff", before, busier, "--fail-above", "5", "--per", "second"}).status, 1);

  // Choosing stacks doesn't choose requests.
  const auto dearer = diff_as_json({before, server(0.5, 500), "--include", "serve"});
  EXPECT_EQ(dearer["rate_unit"], "ns/request");
  EXPECT_NEAR(dearer["worst_regression"].get<double>(), 1, 0.1);
  EXPECT_EQ(diff_as_json({before + "@0..5", before})["before"]["requests"], 500);
  EXPECT_EQ(diff_as_json({before, server(1, 9, "those of at least 1 s")})["per"], "second");
}

TEST_F(DiffBasis, WhatASideLacksIsRefused) {
  const std::string folded = folder_.write("folded", "main;serve 5\n"), served = server(0.1, 10);
  EXPECT_THAT(run_jvmbpf({"diff", served, folded, "--per", "request"}).err,
              HasSubstr("AFTER has no count of requests"));
  EXPECT_THAT(run_jvmbpf({"diff", folded, served, "--per", "second"}).err,
              HasSubstr("BEFORE doesn't say how long"));
  EXPECT_EQ(run_jvmbpf({"diff", served, served, "--per", "hour"}).status, 2);
}

using LiveRuns = LiveTest;

TEST_F(LiveRuns, ARecordingSaysWhetherItsCommandExitedByItself) {
  const TempDir folder;
  const auto is_whole = [&](const Command& options, const std::string& script) {
    const std::string file = folder / "run.data";
    const std::string work = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; ";
    (void)run_jvmbpf(
        Command{"record", "-F", "999", "-o", file} + options +
        Command{"--", "sh", "-c", script.starts_with("while") ? script : work + script});
    return diff_as_json({file, file})["before"]["whole_run"].get<bool>();
  };
  EXPECT_TRUE(is_whole({}, "exit 3"));
  EXPECT_FALSE(is_whole({}, "kill -9 $$"));
  EXPECT_FALSE(is_whole({}, "exit 143"));
  EXPECT_FALSE(is_whole({}, "kill -INT $PPID"));
  EXPECT_FALSE(is_whole({"-d", "0.3"}, "while :; do :; done"));
}

// One case of tools/diffs. With -Xbatch, a compiler that gets no CPU leaves no code interpreted.
// Side by side on one CPU, and with few new pages to clear, both runs meet the same machine.
TEST_F(LiveRuns, ABatchJobsSlowMethodIsRankedFirst) {
  const TempDir folder;
  const Command same_cpu = on_one_cpu();
  const auto recording = [&](const std::string& file, const Command& arguments) {
    return Child{same_cpu + Command{jvmbpf_program(), "record", "-F", "1999", "-o", file, "--"} +
                 java_main(default_jdk(), "workloads.Invoices", {"-Xbatch", "-Xmn8m"}) + arguments};
  };
  Child before = recording(folder / "before", {"400"});
  Child after = recording(folder / "after", {"400", "sign"});
  ASSERT_EQ(before.wait().status, 0);
  ASSERT_EQ(after.wait().status, 0);
  const auto diff = diff_as_json({folder / "before", folder / "after"});
  EXPECT_EQ(diff["per"], "run");
  EXPECT_EQ(diff["functions"][0]["name"], "workloads.Invoices.sign") << diff["causes"];
}

}  // namespace
}  // namespace jvmbpf::test
