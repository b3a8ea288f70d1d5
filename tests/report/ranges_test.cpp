// What a time range gets of things that last.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/report/recorded.h"
#include "tests/report/shown.h"
#include "userspace/formats/input.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/statistics.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class TimeRanges : public ::testing::Test {
 protected:
  static constexpr EventId kLock{2}, kWall{3};
  using Totals = std::pair<std::uint64_t, Nanos>;  // A count, and milliseconds.

  TimeRanges() {
    shop_.profile.samples.clear();
    shop_.profile.spans.clear();
  }

  Sample& add_wait(EventId event, Nanos start_ms, Nanos length_ms) {
    return shop_.profile.samples.emplace_back(
        Sample{.time = start_ms * kMillisecond,
               .duration = length_ms * kMillisecond,
               .weight = static_cast<std::uint64_t>(length_ms * kMillisecond),
               .stack = StackId{1},
               .event = event,
               .state = ThreadState::kSleeping});
  }
  void add_span(const char* kind, Nanos start_ms, Nanos length_ms,
                std::optional<ThreadId> thread = {}) {
    shop_.profile.spans.push_back(
        {kind, "work", ProcessId{0}, thread, start_ms * kMillisecond, length_ms * kMillisecond});
  }
  void add_reading(const char* name, Nanos second, std::int64_t value) {
    shop_.profile.gauges.push_back({name, ProcessId{0}, second * kSecond, value});
  }

  // --from and --to, INPUT@FROM..TO, and what `merge` keeps of that must all give the same.
  template <typename Measure>
  auto within(const std::string& from, const std::string& to, View view, const Measure& measure) {
    const std::string file = shop_.folder.write("shop.data", recording_of(shop_.profile));
    const Profile part = must(load_profile({file + "@" + from + ".." + to}));
    const Profile merged =
        must(load_profile({shop_.folder.write("merged.data", recording_of(part))}));
    const auto of_part = measure(must(select_samples(part, view)));
    EXPECT_EQ(measure(must(select_samples(merged, view))), of_part) << from << ".." << to;
    view.from = from;
    view.to = to;
    EXPECT_EQ(measure(must(select_samples(shop_.profile, view))), of_part) << from << ".." << to;
    return of_part;
  }
  Nanos waited_ms(const std::string& from, const std::string& to,
                  const View& view = {.event = "lock"}) {
    return within(from, to, view,
                  [](const Selection& s) { return static_cast<Nanos>(s.total) / kMillisecond; });
  }
  Totals pauses(const std::string& from, const std::string& to) {
    return within(from, to, {}, [](const Selection& selection) {
      const std::vector<JvmActivity> jvms = summarize_jvms(selection);
      return jvms.empty() ? Totals{}
                          : Totals{jvms[0].pauses.count, jvms[0].pauses.time / kMillisecond};
    });
  }

  ShopProfile shop_;
};

TEST_F(TimeRanges, CutAWaitAtTheirEnds) {
  add_wait(kLock, 1000, 4000);
  EXPECT_EQ(waited_ms("0", "2"), 1000);
  EXPECT_EQ(waited_ms("2", "2.5"), 500);
  EXPECT_EQ(waited_ms("4", ""), 1000);
  EXPECT_EQ(waited_ms("5", "6"), 0);
  EXPECT_EQ(waited_ms("20", "30"), 0);
}

TEST_F(TimeRanges, CutAWaitInEveryFormat) {
  add_wait(kLock, 1000, 4000);
  const View view{.event = "lock", .from = "2", .to = "2.5"};
  const Profile& profile = shop_.profile;
  EXPECT_THAT(report_of(profile, "text", view), HasSubstr("lock: 500 ms in 1 sample over 500 ms"));
  EXPECT_EQ(report_of(profile, "folded", view), "shop.Main;java.lang.Thread.run 500000000\n");
  EXPECT_EQ(nlohmann::json::parse(report_of(profile, "json", view))["total"], 500'000'000);
  EXPECT_THAT(report_of(profile, "svg", view), HasSubstr(R"(data-value="500000000")"));
  EXPECT_THAT(report_of(profile, "callgrind", view), HasSubstr("summary: 500000000\n"));
}

TEST_F(TimeRanges, KeepTheShareOfAWaitThatStandsForMany) {
  add_wait(kLock, 1998, 4).weight = 100 * kMillisecond;
  EXPECT_EQ(waited_ms("1", "1.999"), 25);
  EXPECT_EQ(waited_ms("1.999", "3"), 75);
}

TEST_F(TimeRanges, HaveNoBoundAtAnEndOfTheRecording) {
  add_wait(kLock, -3000, 5000);
  EXPECT_EQ(waited_ms("", "1"), 4000);
  EXPECT_EQ(waited_ms("1", ""), 1000);
}

TEST_F(TimeRanges, LeaveACallAsSlowAsItWas) {
  add_span(kSpanCall, 1000, 2000, ThreadId{0});
  add_wait(kWall, 1000, 2000);
  EXPECT_EQ(waited_ms("2.9", "4", {.during = "work", .slower_than = kSecond}), 100);
}

TEST_F(TimeRanges, CountNothingWithoutATrueTimeInACall) {
  add_span(kSpanCall, 1000, 2000, ThreadId{0});
  add_wait(kWall, 1100, 30);
  add_wait(kWall, 1500, 400).is_spread = true;
  EXPECT_EQ(waited_ms("", "9", {.during = "work"}), 30);
  EXPECT_EQ(waited_ms("", "9", {.event = "wall"}), 430);
}

// The counters get the count in one second, and the time in the next.
TEST_F(TimeRanges, GetAPauseWhenItWas) {
  add_span(kSpanGcPause, 1900, 1020);
  add_reading(kGaugeGcPauses, 2, 1);
  add_reading(kGaugeGcTime, 3, 1020 * kMillisecond);
  EXPECT_EQ(pauses("", "9"), Totals(1, 1020));
  EXPECT_EQ(pauses("1", "1.8"), Totals(0, 0));
  EXPECT_EQ(pauses("1", "2"), Totals(1, 100));
  EXPECT_EQ(pauses("2.5", "4"), Totals(1, 420));
  EXPECT_EQ(pauses("2.95", "4"), Totals(0, 0));
}

TEST_F(TimeRanges, GetTheirShareOfPausesThatAreNotListed) {
  add_span(kSpanGcPause, 1100, 100);
  add_reading(kGaugeGcPauses, 2, 11);
  add_reading(kGaugeGcTime, 2, 300 * kMillisecond);
  EXPECT_EQ(pauses("1", "1.5"), Totals(6, 200));
  EXPECT_EQ(pauses("1.5", "3"), Totals(5, 100));
}

TEST_F(TimeRanges, GetTheirShareOfAReading) {
  const auto idle = [](const Selection& selection) { return compute_statistics(selection).idle; };
  EXPECT_EQ(within("1.25", "1.75", {}, idle), 1500 * kMillisecond);
}

TEST_F(TimeRanges, ShowThePausesOfAJvmWithNoSample) {
  add_span(kSpanGcPause, 1900, 1020);
  EXPECT_THAT(report_of(shop_.profile, "text", {.from = "2", .to = "4"}),
              testing::AllOf(HasSubstr("1 GC pause took 920 ms in 2.00 s"),
                             HasSubstr("GC pauses: 1, 920 ms in all")));
  EXPECT_THAT(report_of(shop_.profile, "text", {.where = {{GroupKey::kProcess, "memcached"}}}),
              testing::Not(HasSubstr("GC pause")));
}

}  // namespace
}  // namespace jvmbpf::test
