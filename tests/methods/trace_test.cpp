#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/timed_workload.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// -Xcheck:jni has the JVM complain, on standard output, of any misuse by the agent.
Child start_timed(const Jdk& jdk) {
  return start_ready(java_main(jdk, "workloads.Timed", {"-Xcheck:jni"}));
}

// By the method's name.
nlohmann::json results_of(Child& trace) {
  const Outcome outcome = trace.wait();
  EXPECT_EQ(outcome.status, 0) << outcome;
  nlohmann::json results;
  const auto report = nlohmann::json::parse(outcome.out);
  for (const auto& method : report["methods"])
    results[method["method"].get<std::string>()] = method;
  return results;
}

nlohmann::json stop_trace(Child& trace) {
  trace.signal(SIGINT);
  return results_of(trace);
}

void wait_for_bytecode(const Child& jvm, const std::string& original) {
  jvm.wait_for([&] { return ask_timed(jvm, "bytecode") == original; }, "its original bytecode");
}

void expect_clean_end(Child& jvm) {
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, Not(testing::ContainsRegex("WARNING|[Ww]arning")));
}

class MethodProbes : public JdkTest {};

TEST_P(MethodProbes, TraceAgreesWithTheProgramAndLeavesTheOriginalBytecode) {
  REQUIRE_BPF();
  Child jvm = start_timed(GetParam());
  const std::string original = ask_timed(jvm, "bytecode");
  const std::string answer = ask_timed(jvm, "shapes", 5000);
  Child trace =
      start_trace(jvm, {"workloads.Timed.work", "*.Timed$Shapes.*", "*$Face.*", "--json"});
  EXPECT_NE(ask_timed(jvm, "bytecode"), original);
  const double own_median = std::stod(ask_timed(jvm, "work", 20'000));
  EXPECT_EQ(ask_timed(jvm, "shapes", 5000), answer);
  const auto results = stop_trace(trace);

  const auto& work = results.at("workloads.Timed.work");
  EXPECT_EQ(work["count"], 20'000);
  EXPECT_EQ(work["exceptions"], 400);
  EXPECT_NEAR(work["p50_ns"].get<double>(), own_median, 2000);
  EXPECT_GT(work["probe_cost_ns"], 0);
  for (const char* name : {"Shapes.run", "Shapes.loopAtStart", "Shapes.wideLocals",
                           "Shapes.guarded", "Shapes.compareTo", "Face.fallback"}) {
    const auto& method = results.at(std::string{"workloads.Timed$"} + name);
    EXPECT_EQ(method["count"], 20'000) << name;
    EXPECT_EQ(method["exceptions"], 0) << name;
  }
  wait_for_bytecode(jvm, original);

  Child killed = start_trace(jvm, {"workloads.Timed.work"});
  EXPECT_NE(ask_timed(jvm, "bytecode"), original);
  killed.signal(SIGKILL);
  wait_for_bytecode(jvm, original);
  expect_clean_end(jvm);
}

TEST_P(MethodProbes, DuringShowsTheLockThatOneCallInAHundredWaitsFor) {
  REQUIRE_BPF();
  Child jvm = start_timed(GetParam());
  Recorder recorder{
      {"-p", jvm.pid_text(), "-e", "java:workloads.Timed.serve", "-e", "wall", "--allow-deopt"}};
  wait_for_message(recorder.child(), "probes are in");
  ask_timed(jvm, "serve", 300);
  recorder.stop();
  expect_clean_end(jvm);

  const Stacks calls = recorder.stacks();
  EXPECT_EQ(calls.total(), 300);
  EXPECT_SHARE(calls.complete()
                   .with_leaf("*Timed.serve")
                   .with_chain({"*Timed.obey", "*Timed.serveRequests", "*Timed.serve"}),
               calls, 100);
  const Stacks slow =
      Stacks::parse(run_jvmbpf({"report", recorder.file(), "-f", "folded", "--during",
                                "workloads.Timed.serve", "--slower-than", "140ms"})
                        .out);
  EXPECT_GE(slow.total(), 3 * 150 * kMillisecond);
  EXPECT_SHARE(slow.with_in_order({"*Timed.serve", "*ReentrantLock.lock", "*Unsafe.park"}), slow,
               80);
  EXPECT_EQ(slow.with("*Thread.sleep*").total(), 0) << slow;
}

ON_EVERY_JDK_IN_A_FULL_RUN(MethodProbes, 8);

TEST_P(MethodProbes, AnyLegalNameCanBeTraced) {
  REQUIRE_BPF();
  // In a locale in which the JVM's own form of these names is no valid text.
  Child jvm =
      start_ready(Command{"env", "LC_ALL=C.UTF-8"} + java_main(GetParam(), "workloads.OddNames"));
  const std::string prefix = "workloads.OddNames.";
  const std::string long_name = prefix + "long" + std::string(600, 'g');
  Child trace = start_trace(jvm, {prefix + "𠮷田", prefix + "größe$", "*.𝒳*", long_name, "--json"});
  ask_timed(jvm, "call");
  const auto results = stop_trace(trace);
  EXPECT_EQ(results.size(), 4U) << results;
  for (const std::string& name : {prefix + "𠮷田", prefix + "größe$", prefix + "𝒳1", long_name}) {
    EXPECT_EQ(results.at(name)["count"], 1) << name;
  }
}

TEST(Trace, MarksEarlyReadingsAndWarnsOfAShortMethod) {
  REQUIRE_BPF();
  // With -Xbatch, a compilation is over before the calls go on.
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Timed", {"-Xbatch"}));
  Child trace = start_trace(jvm, {"workloads.Timed.tiny", "workloads.Timed.work", "--json"});
  ask_timed(jvm, "work", 1);
  ask_timed(jvm, "tiny", 5000);
  wait_until([&, start = now()] { return now() > start + kSecond; }, "the recorder's next round");
  ask_timed(jvm, "tiny", 100);
  expect_clean_end(jvm);  // The counts outlive it.
  const auto results = results_of(trace);
  const auto& tiny = results.at("workloads.Timed.tiny");
  EXPECT_EQ(tiny["count"], 5'100'000);
  EXPECT_EQ(tiny["too_short"], true);
  EXPECT_EQ(tiny["compiled"], true);
  EXPECT_GT(tiny["before_compiled"]["count"], 1000);
  EXPECT_GT(tiny["after_compiled"]["count"], 0);
  const auto& work = results.at("workloads.Timed.work");
  EXPECT_EQ(work["compiled"], false);
  EXPECT_EQ(work["before_compiled"]["count"], 1);
}

TEST(Trace, ProbesLaterClassesButNoneWhoseLoaderHidesTheProbe) {
  REQUIRE_BPF();
  Child jvm = start_timed(default_jdk());
  Child trace = start_trace(jvm, {"workloads.Timed$Late.apply*"}, "no method of JVM");
  ask_timed(jvm, "late", 1);
  wait_for_message(trace, "probes are in 1 method");
  ask_timed(jvm, "sandboxed", 1);
  wait_for_message(trace, "its class loader hides the probe");
  EXPECT_EQ(ask_timed(jvm, "sandboxed", 1), "2\n");
  EXPECT_EQ(ask_timed(jvm, "late", 1), "2\n");
  trace.signal(SIGINT);
  const std::string text = trace.wait().out;
  EXPECT_THAT(text, HasSubstr("workloads.Timed$Late.applyAsLong(long) in JVM"));
  EXPECT_THAT(text, HasSubstr("1 call in "));
  expect_clean_end(jvm);
}

TEST(MethodEvent, KeepsSlowCallsInAFloodAndCountsTheRest) {
  REQUIRE_BPF();
  Child jvm = start_timed(default_jdk());
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "java:workloads.Timed.work", "-e",
                     "java:workloads.Timed.serve,min=140ms", "--allow-deopt"}};
  wait_for_message(recorder.child(), "probes are in");
  ask_timed(jvm, "work", 20'000);
  ask_timed(jvm, "serve", 100);
  recorder.stop();
  auto lost = recorder.facts().lost;
  EXPECT_GT(lost["too many calls"], 0);
  EXPECT_EQ(recorder.stacks().total() + lost["too many calls"] + lost["ring full"], 20'100);
  const auto slow = recorder.stacks({"-e", "java:workloads.Timed.serve"}).total();
  EXPECT_THAT(slow, testing::AllOf(testing::Ge(1), testing::Le(10)));
}

TEST(Trace, LeavesAWarmJvmAloneWithoutAllowDeopt) {
  REQUIRE_BPF();
  SKIP_UNLESS(find_jdk(17) != nullptr, "needs JDK 17");
  const Child jvm = start_timed(*find_jdk(17));
  const Outcome refused = run_jvmbpf({"trace", "-p", jvm.pid_text(), "workloads.Timed.work"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("add --allow-deopt"));
  EXPECT_THAT(must(read_file(proc_path(jvm.pid(), "maps"))), Not(HasSubstr("jvmbpf-agent")));
  for (const char* method : {"work", "a.B.<init>", "a.B.c(int)", "a/B.c", "a.B.c,min=1ms"}) {
    EXPECT_EQ(run_jvmbpf({"trace", "-p", jvm.pid_text(), method}).status, 2) << method;
  }
}

}  // namespace
}  // namespace jvmbpf::test
