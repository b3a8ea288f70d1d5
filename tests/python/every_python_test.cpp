#include <algorithm>
#include <map>

#include "base/file.h"
#include "tests/python/jobs.h"
#include "tests/report/findings_of.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class EveryPython : public LiveTestWith<Python> {
 protected:
  [[nodiscard]] static Command python() { return {GetParam().program}; }
};
INSTANTIATE_TEST_SUITE_P(, EveryPython, ::testing::ValuesIn(installed_pythons()),
                         ::testing::PrintToStringParamName());

TEST(Pythons, AreAllInstalled) {
  for (const char* release : {"3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"})
    SKIP_UNLESS(!find_python(release).empty(), std::string{"needs Python "} + release);
  EXPECT_GE(installed_pythons().size(), 8);
}

TEST_P(EveryPython, SplitsTheTimeRightlyInWholeStacks) {
  const Stacks all = record_job(python(), {"split"}, 3 * kSecond / 2).stacks();
  EXPECT_SHARE(whole(all), all, 99.9);
  for (const auto& [name, share] : {std::pair{"seventy", 70}, {"twenty", 20}, {"ten", 10}}) {
    const Stacks part = all.with_chain({"jobs.split", std::string{"jobs."} + name, "jobs.spend"});
    EXPECT_NEAR(percent(part, all), share, 2) << name;
    RecordProperty(name, std::to_string(percent(part, all)));
  }
  RecordProperty("whole", std::to_string(percent(whole(all), all)));
}

TEST_P(EveryPython, ReadsInOrderThroughCAndBack) {
  expect_call_through_c(record_job(python(), {"through_c", calls_python_library()}).stacks());
}

TEST_P(EveryPython, GivesModulesQualifiedNamesFilesAndLines) {
  const Recorder recorder = record_job(python(), {"kinds"});
  const Stacks all = recorder.stacks();
  Stacks named;
  for (const Patterns& calls : std::vector<Patterns>{
           {"shop.cart.Cart.__init__"},
           {"shop.cart.logged.<locals>.wrapper", "shop.cart.Cart.total",
            "shop.cart.Cart.total.<locals>.per_item"},
           {"shop.cart.Cart.weight"},
           {"shop.cart.Cart.größe"},
           {"shop.cart.Cart.Line.parse", "shop.cart.Cart.Line.parse.<locals>.<lambda>"}}) {
    const Stacks part = all.with_chain(Patterns{"jobs.kinds"} + calls + Patterns{"jobs.burn"});
    EXPECT_SHARE(part, all, 10) << calls.back();
    named += part;
  }
  EXPECT_SHARE(named, all, 98);

  const std::string file = workloads_dir() + "/python/jobs.py";
  const std::string source = must(read_file(file));
  const auto at_line_of = [&](const std::string& function, const std::string& text) {
    const std::string before = source.substr(0, source.find(text));
    return function + ":" + std::to_string(1 + std::ranges::count(before, '\n'));
  };
  const Stacks lines = recorder.stacks({"--lines"});
  EXPECT_SHARE(lines.with(at_line_of("jobs.burn", "# hot line")), lines, 40);
  EXPECT_EQ(lines.with(at_line_of("jobs.kinds", "cart.total()")).with("*.wrapper:*").total(),
            lines.with("*.wrapper:*").total());
  EXPECT_THAT(run_jvmbpf({"report", recorder.file(), "-f", "callgrind"}).out, HasSubstr(file));
}

TEST_P(EveryPython, FollowsGeneratorsAndCoroutines) {
  const Stacks burning = record_job(python(), {"suspended"}).stacks().with("jobs.burn");
  Stacks both = whole(burning).with_chain({"jobs.suspended", "jobs.relay", "jobs.numbers"});
  EXPECT_SHARE(both, burning, 35);
  const Stacks awaited = whole(burning)
                             .with_chain({"jobs.suspended", "asyncio.runners.run"})
                             .with_in_order({"asyncio.events.Handle._run", "jobs.handle"})
                             .with_chain({"jobs.handle", "jobs.fetch", "jobs.burn"});
  EXPECT_SHARE(awaited, burning, 35);
  EXPECT_SHARE(both += awaited, burning, 100);
}

TEST_P(EveryPython, ShowsOnlyCallsThatHappenWhileTheyBeginAndEnd) {
  const std::multimap<std::string, std::string> callees{
      {"jobs.<module>", "jobs.main"},    {"jobs.main", "jobs.calls"},
      {"jobs.calls", "jobs.caller_a"},   {"jobs.calls", "jobs.caller_b"},
      {"jobs.caller_a", "jobs.key_a"},   {"jobs.caller_b", "jobs.key_b"},
      {"jobs.key_a", "jobs.leaf_a"},     {"jobs.key_b", "jobs.leaf_b"},
      {"jobs.caller_b", "jobs.items_c"}, {"jobs.calls", "jobs.items_c"},
      {"jobs.main", "jobs.items_c"}};  // The last two close it.
  const Stacks all = record_job(python(), {"calls"}, kSecond, "9973").stacks();
  const Stacks impossible = all.where([&](const FoldedStack& stack) {
    std::string caller;
    for (const std::string& frame : stack.frames) {
      if (!frame.starts_with("jobs.")) continue;
      const std::pair<const std::string, std::string> call{std::exchange(caller, frame), frame};
      if (call.first.empty() ? frame != "jobs.<module>" : std::ranges::count(callees, call) == 0)
        return true;
    }
    return false;
  });
  EXPECT_EQ(impossible.total(), 0) << impossible;
  EXPECT_SHARE(whole(all), all, 99.9);
}

TEST_P(EveryPython, NeverGivesFreedCodeTheNameOfWhatTookItsPlace) {
  const Stacks burning = record_job(python(), {"generated"}, kSecond).stacks().with("jobs.burn");
  Stacks right = burning.with_chain({"jobs.head_turn", "head*.head_*", "jobs.burn"});
  right += burning.with_chain({"jobs.tail_turn", "tail*.tail_*", "jobs.burn"});
  EXPECT_SHARE(right, burning, 25);
  RecordProperty("named", std::to_string(percent(right, burning)));
  right += burning.with_chain({"jobs.*_turn", "[unloaded]", "jobs.burn"});
  EXPECT_SHARE(right, burning, 100);
}

TEST_P(EveryPython, ReadsAPathThatIsOfASubclassOfStr) {
  const Stacks burning = record_job(python(), {"odd_path"}).stacks().with("jobs.burn");
  EXPECT_SHARE(burning.with_chain({"jobs.odd_path", "rules.<module>", "jobs.burn"}), burning, 100);
}

TEST_P(EveryPython, NamesThreadsAndFollowsAWaitForTheGilToItsHolder) {
  const std::string hog = "the hog with a long name";
  const Child job = start_ready(python_job(Command{"env", "PYTHON_GIL=1"} + python(), {"threads"}));
  job.wait_for_cpu(kSecond / 10);
  const Recorder recorder = record_cpu_time(job, kSecond, {"-e", "wall"});
  const Stacks all = recorder.weights({"--by", "thread", "--follow"});
  EXPECT_SHARE(all.rooted_at("MainThread").with("jobs.threads"), all, 22);
  EXPECT_SHARE(all.rooted_at("idler").with_chain({"jobs.idle", "threading.Event.wait"}), all, 22);
  EXPECT_SHARE(all.rooted_at(hog).with_chain({"threading.Thread.run", "jobs.hog"}), all, 22);
  EXPECT_EQ(all.rooted_at("idler").with("[GIL]").total(), 0);

  const Stacks light = recorder.weights({"--by", "thread", "--follow", "--where", "state=sleeping"})
                           .rooted_at("light-é");
  const Stacks at_gil = light.with_chain({"jobs.light", "[GIL]"});
  EXPECT_SHARE(at_gil, light, 50);
  EXPECT_SHARE(at_gil.with_in_order({"[GIL]", "[waits for " + hog + "]", "jobs.hog"}), at_gil, 90);
  EXPECT_THAT(run_jvmbpf({"report", recorder.file()}).out,
              HasSubstr("the GIL held by " + hog + ", in jobs.light:"));
  const auto findings = findings_of(recorder.file());
  EXPECT_THAT(findings.value("/gil/evidence"_json_pointer, ""), HasSubstr("held by jobs.burn"));
  EXPECT_FALSE(findings.contains("contention"));
}

}  // namespace
}  // namespace jvmbpf::test
