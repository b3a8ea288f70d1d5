// Stacks are whole and right on every JDK, collector and compiler setting.
#include <absl/strings/str_join.h>

#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "tests/e2e/right_stacks.h"
#include "tests/support/aot_cache.h"

namespace jvmbpf::test {
namespace {

struct JvmSetting {
  std::string name;
  Command flags;
  int oldest_jdk = 8;
};

// A small heap keeps the collector's threads at work.
JvmSetting collector(const std::string& name, int oldest_jdk = 8) {
  return {
      name, {"-XX:+UnlockExperimentalVMOptions", "-XX:+Use" + name + "GC", "-Xmx192m"}, oldest_jdk};
}

const JvmSetting kJvmSettings[] = {{"NoFlags", {}},
                                   collector("Serial"),
                                   collector("Parallel"),
                                   collector("G1"),
                                   collector("Z", 11),
                                   collector("Shenandoah", 17),
                                   {"Xint", {"-Xint"}},
                                   {"C1", {"-XX:TieredStopAtLevel=1"}},
                                   {"SmallCodeCache", {"-XX:ReservedCodeCacheSize=4m"}},
                                   {"AotCache", {}, 25}};

struct MatrixCell {
  Jdk jdk;
  JvmSetting setting;
};

std::ostream& operator<<(std::ostream& stream, const MatrixCell& cell) {
  return stream << cell.jdk << '_' << cell.setting.name;
}

// The whole matrix is too slow for CI, where each setting with flags gets one JDK, in rotation.
std::vector<MatrixCell> matrix_cells() {
  std::vector<MatrixCell> cells;
  std::size_t turn = 3;
  for (const auto& setting : kJvmSettings) {
    ++turn;
    const auto jdks = setting.flags.empty() ? jdks_for_slow_tests(setting.oldest_jdk)
                                            : installed_jdks(setting.oldest_jdk);
    if (is_full_run() || setting.flags.empty() || jdks.empty()) {
      for (const auto& jdk : jdks) cells.push_back({jdk, setting});
    } else {
      cells.push_back({jdks[turn % jdks.size()], setting});
    }
  }
  return cells;
}

// Fewer samples than this can't tell 99.9% from 99.99%, so they are judged only in the JVM's total.
constexpr std::int64_t kEnoughToJudgeAlone = 2000;

std::int64_t samples_at_work(const std::string& workload, const Stacks& thread) {
  const Stacks complete = thread.complete();
  // Under ZGC on JDK 11, the copy stub gets only the name of its blob.
  return complete.with_in_order(working_frames(workload)).total() +
         complete.with_chain({"*.ArrayCopy.step", "StubRoutines"}).total();
}

// Returns the workload's cell of the table.
std::string check_workload(const std::string& workload, const Stacks& thread) {
  SCOPED_TRACE(workload);
  const Stacks complete = thread.complete();
  const auto possible = [&](const FoldedStack& stack) {
    return is_possible_stack(workload, stack);
  };
  EXPECT_SHARE(complete.where(possible), complete, 100);
  EXPECT_GT(samples_at_work(workload, thread), 0) << thread;
  if (thread.total() >= kEnoughToJudgeAlone) {
    EXPECT_SHARE(complete, thread, 99.9);
  }
  return fmt::format("{:.2f}", percent(complete, thread));
}

// Likewise.
std::string check_audit(const ProcessFacts& jvm, const std::string& mode) {
  EXPECT_EQ(jvm.jvm_mode, mode);
  if (mode == "outside") {
    EXPECT_FALSE(jvm.agent);
  }
  if (!jvm.agent) return "";
  EXPECT_GT(jvm.audited, 0);
  expect_audits_agree(jvm);
  return fmt::format("{} of {}", jvm.agreed, jvm.audited);
}

class Completeness : public LiveTestWith<MatrixCell> {};

TEST_P(Completeness, StacksAreWholeAndRight) {
  const auto& [jdk, setting] = GetParam();
  SKIP_UNLESS(run(Command{jdk.java()} + setting.flags + Command{"-version"}).status == 0,
              "this build of the JDK lacks " + setting.name);
  const bool flushes_code = setting.name == "SmallCodeCache";
  const std::vector<std::string> workloads = {
      "arraycopy", "dispatch", "jni",   "socket",
      "recursion", "callback", "javac", flushes_code ? "churn" : "unload"};
  const Nanos cpu_time = (is_full_run() ? 10 : setting.name == "NoFlags" ? 4 : 2) * kSecond;
  const TempDir folder;
  const Command flags = setting.name == "AotCache" ? aot_cache_flags(jdk, folder) : setting.flags;
  Child jvm = start_ready(java_workload(jdk, absl::StrJoin(workloads, ","), flags));
  std::string out = jvm.out();
  const std::string err = jvm.err();
  const int release = jdk.major;

  // In this order, because an agent stays.
  for (const std::string mode : {"outside", "auto"}) {
    SCOPED_TRACE(mode);
    Recorder recorder{{"-p", jvm.pid_text(), "-F", "2999", "--java", mode}};
    if (mode == "auto" && release < 21) recorder.wait_for_agent();
    const std::size_t before = jvm.out().size();
    jvm.send_line("round");
    out += "round\n";
    jvm.wait_for_cpu(cpu_time);
    jvm.wait_for([&] { return jvm.out().find("round\n", before) != std::string::npos; }, "a round");
    std::optional<ProcessFacts> audited;
    if (mode == "auto" && release < 21) audited = wait_for_audits(jvm, recorder);
    recorder.stop();
    const std::string audits =
        check_audit(audited.value_or(recorder.facts().process(jvm.pid())), mode);
    const Stacks all = recorder.stacks({"--by", "thread"});
    EXPECT_SHARE(all.complete(), all, 99.9);
    std::string row = fmt::format("{} | {} | {}", jdk.major, setting.name, mode);
    // This JVM frees code within milliseconds of its last use. While the reader compiles its first
    // unwind tables it is later than that, and rightly says `[unloaded]`.
    const auto is_judged = [&](const FoldedStack& stack) {
      return !flushes_code || stack.frames[0] == "churn" || !stack.has("[unloaded]");
    };
    const Stacks judged = all.where(is_judged);
    EXPECT_SHARE(judged, all, 98);
    for (const auto& workload : workloads)
      row += " | " + check_workload(workload, judged.rooted_at(workload));
    add_table_row("matrix", fmt::format("{} | {:.2f} | {} | {}", row, percent(all.complete(), all),
                                        all.total(), audits));
  }

  // A JVM whose code cache is full says so by itself.
  if (!flushes_code) {
    EXPECT_EQ(jvm.out() + jvm.err(), out + err);
  }
  EXPECT_EQ(finish(jvm).status, 0);
}

INSTANTIATE_TEST_SUITE_P(, Completeness, ::testing::ValuesIn(matrix_cells()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace jvmbpf::test
