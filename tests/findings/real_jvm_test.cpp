// The rules' patterns and names against what a real JVM gives. JVMBPF_JDKS can pick the JDK.

#include <fstream>

#include "tests/e2e/live.h"
#include "tests/findings/made_jvm.h"
#include "tests/report/findings_of.h"
#include "tests/support/cgroup.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;
using RealJvm = LiveTest;

Command habits(const Command& flags, const Command& methods) {
  return java_main(default_jdk(), "workloads.Habits", flags) + Command{"120"} + methods;
}

Recorder record_habits(const Command& command, const Command& options = {"-F", "999"}) {
  const Child jvm = start_ready(command);
  Recorder recorder{Command{"-p", jvm.pid_text()} + options};
  if (std::ranges::count(options, "lock") + std::ranges::count(options, "alloc") > 0)
    recorder.wait_for_agent();
  jvm.send_line("go");
  jvm.wait_for_output("done");
  recorder.stop();
  return recorder;
}

// As if the process had had no other thread.
std::map<std::string, std::string> sites_by_rule(const std::string& file,
                                                 const std::string& thread) {
  Profile profile = must(load_profile({file}));
  std::erase_if(profile.samples, [&](const Sample& each) {
    return profile.threads[raw(each.thread)].name != thread;
  });
  profile.duration = 0;
  profile.spans.clear();
  profile.gauges.clear();
  std::map<std::string, std::string> sites;
  for (const Finding& each : find_findings(must(select_samples(profile, {}))))
    sites[each.rule] = each.site;
  sites.erase("interpreter");  // Each runs only briefly.
  return sites;
}

TEST_F(RealJvm, EachCostlyCallIsFoundWithItsLine) {
  // clang-format off
  const std::vector<std::pair<std::string, std::string>> planted{
      {"compileRegex", "regex-compile"}, {"matchRegex", "regex-match"}, {"box", "boxing"},
      {"log", "logging"}, {"print", "printing"}, {"reflect", "reflection"}, {"resize", "resizing"},
      {"collide", "hash-collisions"}, {"scan", "linear-search"}, {"format", "formatting"},
      {"concatenate", "string-building"}, {"intern", "interning"}, {"serialize", "serialization"},
      {"parseXml", "xml"}, {"compress", "compression"}, {"digest", "cryptography"},
      {"seekClasses", "class-loading"}, {"fail", "stack-traces"}, {"walkStack", "stack-walking"},
      {"startThreads", "thread-churn"}, {"startProcesses", "subprocesses"}, {"lock", "locking"},
      {"nap", "thread-switches"}};
  // clang-format on
  Command methods;
  // A thread that keeps waking can get a fifth of the ticks that its CPU time would suggest.
  for (const auto& [method, rule] : planted)
    methods.push_back(method == "nap" ? "nap*3000" : method);
  // C1 is done in time, and keeps the frames of small methods.
  const Recorder recorder =
      record_habits(habits({"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"},
                           methods + Command{"compute", "handleElements", "finalizeMany"}));
  for (const auto& [method, rule] : planted) {
    auto sites = sites_by_rule(recorder.file(), method);
    EXPECT_THAT(sites[rule], ContainsRegex("^workloads.Habits." + method + ":[0-9]+$"))
        << ::testing::PrintToString(sites);
  }
  EXPECT_THAT(sites_by_rule(recorder.file(), "finalizeMany")["finalizers"], HasSubstr("Mortal"));
  EXPECT_THAT(sites_by_rule(recorder.file(), "compute"), IsEmpty());
  EXPECT_THAT(sites_by_rule(recorder.file(), "handleElements"), IsEmpty());
}

struct Trouble {
  std::string rule;
  Command flags, methods, options;
  std::string site;  // Empty where only spans show it.
};
std::ostream& operator<<(std::ostream& stream, const Trouble& each) { return stream << each.rule; }
using RealTrouble = LiveTestWith<Trouble>;

TEST_P(RealTrouble, IsFoundAndLeadsToItsEvidence) {
  const auto& [rule, flags, methods, options, site] = GetParam();
  SKIP_UNLESS(rule != "allocation-stall" || default_jdk().major >= 15, "needs ZGC");
  const Recorder recorder = record_habits(habits(flags, methods), Command{"-F", "999"} + options);
  const nlohmann::json findings = findings_of(recorder.file());
  ASSERT_TRUE(findings.contains(rule)) << findings.dump(2);
  const nlohmann::json shown = json_report(recorder.file(), findings[rule].at("view"));
  if (site.empty()) {
    EXPECT_THAT(shown.at("jvms").at(0).dump(), HasSubstr(" Full"));
    return;
  }
  EXPECT_THAT(findings[rule].dump(), HasSubstr("workloads.Habits." + site));
  EXPECT_THAT(shown.at("functions").dump(), HasSubstr("workloads.Habits." + site));
}

const Command kWall{"-e", "wall"};
INSTANTIATE_TEST_SUITE_P(
    , RealTrouble,
    ::testing::Values(
        Trouble{"system-gc", {}, {"collect*40"}, kWall, "collect"},
        Trouble{
            "humongous", {"-XX:+UseG1GC", "-Xmx64m"}, {"allocateHuge*1500"}, {}, "allocateHuge"},
        Trouble{"heap-full", {"-XX:+UseSerialGC", "-Xmx32m"}, {"fillHeap*60"}, {}, ""},
        Trouble{"allocation-stall",
                {"-XX:+UseZGC", "-Xmx32m"},
                {"allocateHuge*300"},
                kWall,
                "allocateHuge"},
        Trouble{"thread-dumps", {}, {"dumpThreads*8000"}, kWall, "dumpThreads"},
        Trouble{"class-churn", {}, {"defineClasses*1000", "collect*2"}, {}, "defineClasses"},
        Trouble{"deoptimization", {"-Xbatch"}, {"deoptimize*300"}, {}, "follow"},
        Trouble{"boxing", {"-Xmx32m"}, {"box*400"}, {"-e", "alloc"}, "box"}),
    [](const auto& test) {
      std::string name = test.param.rule;
      std::ranges::replace(name, '-', '_');
      return name;
    });

TEST_F(RealJvm, ThreadsThatComeAndGoAreCounted) {
  const Recorder recorder = record_habits(habits({}, {"startThreads*1000"}), {"-e", "page-faults"});
  EXPECT_THAT(findings_of(recorder.file())["thread-churn"].dump(),
              ContainsRegex("It started 1,00[0-9] in"));
}

TEST_F(RealJvm, TwoMonitorsAreTwoFindings) {
  const Recorder recorder = record_habits(habits({}, {"contend*1"}), {"-e", "lock", "-e", "wall"});
  for (const char* view : {"-e lock", "-e wall"}) {
    const nlohmann::json report = json_report(recorder.file(), view);
    std::vector<std::string> titles;
    for (const auto& finding : report.at("findings")) {
      if (finding.at("rule") == "contention" &&
          finding.at("title").get<std::string>().find("lambda") == std::string::npos)
        titles.push_back(finding.at("title"));
    }
    EXPECT_THAT(titles, ::testing::UnorderedElementsAre(ContainsRegex("Habits.(take|give)"),
                                                        ContainsRegex("Habits.price$")));
  }
}

TEST_F(RealJvm, SixteenThreadsOnOneCpuWaitForIt) {
  for (const Command& events : {kWall, Command{"-e", "cpu", "-e", "offcpu"}}) {
    const Recorder recorder = record_habits(on_one_cpu() + habits({}, {"crowd*1"}), events);
    const nlohmann::json first = json_report(recorder.file()).at("findings").at(0);
    EXPECT_EQ(first.at("rule"), "cpu-wait") << first.dump(2);
    EXPECT_THAT(json_report(recorder.file(), first.at("view")).at("functions").dump(),
                HasSubstr("workloads.Habits.compute"));
  }
}

TEST_F(RealJvm, ASmallCodeCacheFillsUp) {
  const Child jvm =
      start_ready(java_workload(default_jdk(), "javac", {"-XX:ReservedCodeCacheSize=2500k"}));
  const nlohmann::json findings = findings_of(record_cpu_time(jvm, kSecond, {"-F", "499"}).file());
  EXPECT_TRUE(findings.contains("code-cache")) << findings.dump(2);
}

TEST_F(RealJvm, FlagsAreHeldAgainstTheContainersLimits) {
  const bool v1 = !cgroup_mount(CgroupVersion::kV1).empty();
  const CgroupVersion version = v1 ? CgroupVersion::kV1 : CgroupVersion::kV2;
  const TempCgroup cpu{version};
  std::optional<TempCgroup> apart;
  const TempCgroup& memory = v1 ? apart.emplace(version, "memory") : cpu;
  SKIP_UNLESS(
      std::ofstream{cpu.directory() + (v1 ? "/cpu.cfs_quota_us" : "/cpu.max")} << 100'000
                                                                               << std::flush &&
          std::ofstream{memory.directory() + (v1 ? "/memory.limit_in_bytes" : "/memory.max")}
              << 512 * kMb << std::flush,
      "needs the cpu and memory controllers of cgroups");
  const auto findings = [&](const Command& flags) {
    const Command command = habits(Command{"-XX:+UseParallelGC"} + flags, {"compute"});
    return findings_of(record_habits(cpu.inside(memory.inside(command))).file());
  };
  nlohmann::json misfit = findings({"-Xmx1g", "-XX:ParallelGCThreads=4", "-Xcheck:jni"});
  EXPECT_THAT(misfit["container-cpus"].dump(), HasSubstr("has 4 threads, and it may use 1 CPU"));
  EXPECT_THAT(misfit["container-heap"].dump(), HasSubstr("limit is 512 M"));
  EXPECT_THAT(misfit["jvm-flag"].dump(), HasSubstr("-Xcheck:jni"));
  const nlohmann::json fit = findings({"-Xmx256m"});
  for (const char* rule : {"container-cpus", "container-heap", "jvm-flag"})
    EXPECT_FALSE(fit.contains(rule)) << fit.dump(2);
}

}  // namespace
}  // namespace jvmbpf::test
