#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "userspace/query/stable_name.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using LiveDiff = LiveTest;

// It is paced, so on a busy machine it needs priority to do the same work in each run.
Recorder record_shop(const Command& flags = {}) {
  const Child jvm =
      start_ready(Command{"nice", "-n", "-15"} + java_main(default_jdk(), "workloads.Shop", flags));
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "2999", "-d", "5", "--java", "outside"}};
  recorder.wait();
  return recorder;
}

nlohmann::json json_diff(const Recorder& before, const Recorder& after) {
  return nlohmann::json::parse(
      output_of({jvmbpf_program(), "diff", before.file(), after.file(), "-f", "json"}));
}

std::string proxy_frame_of(const Recorder& recorder) {
  const Stacks stacks = recorder.stacks().with("*$Proxy*.run");
  for (const std::string& frame : stacks.all().at(0).frames) {
    if (matches("*$Proxy*.run", frame)) return frame;
  }
  return "";
}

void expect_nothing_flagged(const Recorder& before, const Recorder& again) {
  const Outcome same = run_jvmbpf({"diff", before.file(), again.file(), "--fail-above", "0"});
  EXPECT_EQ(same.status, 0) << same;
  EXPECT_THAT(same.out, HasSubstr("No function's change is beyond noise."));
}

TEST_F(LiveDiff, RanksAPlantedRegressionFirstAndFlagsNothingElse) {
  const Recorder before = record_shop();
  for (int run = 0; run < (is_full_run() ? 10 : 1); ++run) {
    expect_nothing_flagged(before, record_shop());
  }

  const Recorder after = record_shop({"-Ddeployed=true"});
  const nlohmann::json diff = json_diff(before, after);
  const nlohmann::json& first = diff["functions"][0];
  EXPECT_EQ(first["name"], "workloads.Shop.price") << first;
  EXPECT_EQ(first["self"]["rate_significant"], true);
  // That compares the speed of two runs, which takes a quiet machine.
  if (is_full_run()) {
    EXPECT_NEAR(diff["worst_regression"].get<double>(), 0.10, 0.04);
  }
  fmt::print("a planted 10% is measured as {:.1f}%\n",
             100 * diff["worst_regression"].get<double>());

  const Command both{"diff", before.file(), after.file()};
  const Outcome failed = run_jvmbpf(both + Command{"--fail-above", "5"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("per second is above the limit of 5%"));
  EXPECT_THAT(failed.out,
              AllOf(HasSubstr("workloads.Shop now runs with -Ddeployed=true"),
                    ContainsRegex("function\n[^\n]* \\* [^\n]*workloads.Shop.price\n")));
  EXPECT_EQ(run_jvmbpf(both + Command{"--fail-above", "20%"}).status, 0);
  EXPECT_EQ(run_jvmbpf({"diff", after.file(), before.file(), "--fail-above", "5"}).status, 0);

  // The deploy gave the proxy class another number, which must not look like new code.
  ASSERT_NE(proxy_frame_of(before), proxy_frame_of(after));
  for (const nlohmann::json& function : diff["functions"]) {
    const nlohmann::json& total = function["total"];
    if (total["before"] != 0 && total["after"] != 0) continue;
    EXPECT_EQ(total["rate_significant"], false) << function;
  }
}

TEST(StableName, DropsOnlyTheNumbersThatADeployChanges) {
  const std::pair<const char*, const char*> alike[] = {
      {"a.B$$Lambda$12/0x0000000800c03000.run", "a.B$$Lambda/0x00007f10b4001200.run"},
      {"a.B$$Lambda$3/1831932724.run", "a.B$$Lambda.run"},
      {"a.B.lambda$total$0", "a.B.lambda$total$14"},
      {"java.lang.invoke.LambdaForm$MH/0x0000000800c0c400.invoke",
       "java.lang.invoke.LambdaForm$MH.invoke"},
      {"jdk.proxy2.$Proxy17.find", "jdk.proxy3.$Proxy104.find"},
      {"sun.reflect.GeneratedMethodAccessor7.invoke",
       "sun.reflect.GeneratedMethodAccessor81.invoke"},
      {"a.B$$EnhancerBySpringCGLIB$$5f1c2a9e.save", "a.B$$EnhancerBySpringCGLIB$$77ab01.save"},
      {"a.B$HibernateProxy$Xk3PqZ1a.id", "a.B$HibernateProxy$m0Tt9bQe.id"},
      {"a.B$.$anonfun$total$1", "a.B$.$anonfun$total$3"},
      {"a.BKt.total$lambda$2", "a.BKt.total$lambda-5"},
      {"parse", "parse.constprop.0.isra.0"},
      {"parse.part.3", "parse.cold"},
      {"parse.llvm.8801734", "parse.lto_priv.0"},
      {"Cart::total [clone .isra.0] [clone .cold]", "Cart::total"},
      {"cart::total::h0123456789abcdef", "cart::total::hfedcba9876543210"},
  };
  for (const auto& [one, other] : alike) EXPECT_EQ(stable_name(one), stable_name(other));
  for (const char* name :
       {"a.Sha256.round2", "a.B$1.run", "libfoo.so+0x1a40", "a.Proxy2.get", "a.Mail.part"}) {
    EXPECT_EQ(stable_name(name), name);
  }
}

TEST(FoldedDiff, GivesTwoCountsALine) {
  const TempDir folder;
  const Outcome outcome = run_jvmbpf(
      {"diff", folder.write("a", "main;old 5\nmain;Worker 3 7\nmain;a.$Proxy1.f 1\n"),
       folder.write("b", "main;new 2\nmain;Worker 3 9\nmain;a.$Proxy2.f 4\n"), "-f", "folded"});
  EXPECT_EQ(outcome.out, "main;Worker_3 7 9\nmain;a.$Proxy.f 1 4\nmain;new 0 2\nmain;old 5 0\n");
}

TEST(FailAbove, RefusesToPassWithNothingToCheck) {
  const TempDir folder;
  const Command diff{"diff", folder.write("a", "main;old 500\n"),
                     folder.write("b", "main;new 500\n")};
  EXPECT_EQ(run_jvmbpf(diff + Command{"--fail-above", "5"}).status, 1);
  EXPECT_THAT(run_jvmbpf(diff + Command{"--fail-above", "5", "--include", "old"}).err,
              HasSubstr("AFTER has no samples"));
  EXPECT_THAT(run_jvmbpf(diff + Command{"--fail-above", "5", "--include", "new"}).err,
              HasSubstr("BEFORE has no samples"));
  for (const char* limit : {"five", "-1", "nan", "inf", ""}) {
    EXPECT_EQ(run_jvmbpf(diff + Command{"--fail-above", limit}).status, 2) << limit;
  }
}

}  // namespace
}  // namespace jvmbpf::test
