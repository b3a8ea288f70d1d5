// The times when something grew, in made-up histories.

#include "userspace/query/incidents.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numbers>

#include "base/units.h"
#include "tests/e2e/full_run.h"
#include "tests/report/drawn_profile.h"
#include "tests/report/recorded.h"
#include "tests/report/shown.h"
#include "tests/support/recorder.h"
#include "userspace/formats/history.h"
#include "userspace/profile/compact.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using OverTime = std::function<double(int)>;
constexpr int kHourOfHistory = 3600;

OverTime between(int from, int to, double inside, double outside = 0) {
  return [=](int second) { return second >= from && second < to ? inside : outside; };
}

// A load that wanders, a daily tide, two jobs on timers, and a compiler that wakes now and then.
DrawnProfile ordinary_life(std::uint32_t seed, double cores, int seconds = kHourOfHistory,
                           const OverTime& surge = between(0, 0, 1, 1)) {
  DrawnProfile life{seed, seconds * kSecond, 19};
  life.profile.origin = Origin::kWatchDirectory;
  std::mt19937 random{seed};
  std::normal_distribution normal;
  std::vector<double> load;
  for (double stray = 0; std::ssize(load) < seconds;) {
    const auto second = static_cast<int>(load.size());
    stray += -stray / 180 + 0.12 * std::sqrt(2.0 / 180) * normal(random);
    load.push_back(cores * std::exp(stray) * surge(second) *
                   (1 + 0.6 * std::sin(2 * std::numbers::pi * second / 86400)));
  }
  for (int i = 1; i <= 6; ++i) {
    life.add(fmt::format("shop.Server.run;shop.Route{}.serve;java.util.HashMap.get", i),
             [&](int second) { return load[second] * i / 24; });
  }
  life.add(
      "G1Task::work", [&](int second) { return load[second] / 8; }, DrawnProfile::kCollector);
  const auto job = [&](int every, int lasts) {
    return [=, phase = static_cast<int>(random() % every)](int second) {
      return (second + phase) % every < lasts ? 1.0 : 0.0;
    };
  };
  life.add("shop.Jobs.run;shop.Index.rebuild", job(300, 2));
  life.add("shop.Jobs.run;shop.Cache.refresh", job(600, 15));
  life.add("Compile::Compile", job(2500, 3), DrawnProfile::kCompiler);
  return life;
}

std::vector<Incident> incidents_of(const Profile& profile) {
  return find_incidents(must(select_samples(profile, {})));
}

void expect_incident(const Incident& incident, int from, int to, std::string_view function,
                     int slack = 20) {
  EXPECT_NEAR(to_seconds(incident.time.from), from, slack) << function;
  EXPECT_NEAR(to_seconds(incident.time.to), to, slack) << function;
  EXPECT_EQ(incident.grew.at(0).function, function);
}

DrawnProfile hour_with_three(std::uint32_t seed) {
  DrawnProfile life = ordinary_life(seed, 0.2);
  life.add("shop.Server.run;shop.Export.write;java.util.zip.Deflater.deflate",
           between(500, 520, 1));
  life.add("shop.Server.run;shop.Route2.serve;java.util.regex.Pattern.match",
           between(1400, 1940, 0.08));
  life.add("G1FullCollector::collect", between(2900, 3020, 0.3), DrawnProfile::kCollector);
  return life;
}

TEST(Incidents, OrdinaryHoursHaveNone) {
  for (std::uint32_t seed = 0; seed < (is_full_run() ? 300 : 12); ++seed) {
    const DrawnProfile life = ordinary_life(seed, seed % 4 == 0 ? 1 : 0.03 * (seed % 4));
    EXPECT_THAT(incidents_of(life.profile), IsEmpty()) << seed << report_of(life.profile, "text");
  }
}

TEST(Incidents, ThreeInAnHourAreListedAndNothingElse) {
  for (std::uint32_t seed = 0; seed < (is_full_run() ? 50 : 6); ++seed) {
    const DrawnProfile life = hour_with_three(seed);
    const std::vector<Incident> found = incidents_of(life.profile);
    ASSERT_EQ(found.size(), 3) << seed << report_of(life.profile, "text");
    expect_incident(found[0], 500, 520, "shop.Export.write", 2);
    expect_incident(found[1], 1400, 1940, "shop.Route2.serve");
    expect_incident(found[2], 2900, 3020, "[garbage collector]");
  }
}

TEST(Incidents, ASmallOneIsFoundIfItLasts) {
  DrawnProfile life = ordinary_life(1, 0.015);
  life.add("shop.Price.load", between(1800, 2400, 0.007, 0.001));
  const std::vector<Incident> found = incidents_of(life.profile);
  ASSERT_EQ(found.size(), 1);
  expect_incident(found[0], 1800, 2400, "shop.Price.load", 90);
}

TEST(Incidents, TheSameTroubleThriceIsThreeAndNoRoutine) {
  DrawnProfile life = ordinary_life(1, 0.1);
  life.add("shop.Export.write",
           [](int second) { return second > 60 && second % 900 < 40 ? 1 : 0; });
  EXPECT_EQ(incidents_of(life.profile).size(), 3);
}

TEST(Incidents, AJobThatRunsFarLongerThanItsCustomIsOne) {
  DrawnProfile life = ordinary_life(1, 0.1);
  life.add("shop.Jobs.run;shop.Index.rebuild", between(2000, 2060, 1));
  const std::vector<Incident> found = incidents_of(life.profile);
  ASSERT_EQ(found.size(), 1);
  expect_incident(found[0], 2000, 2060, "shop.Index.rebuild");
}

TEST(Incidents, AJobIsRoutineAlsoIfItMostlyHasToShareItsCpu) {
  DrawnProfile life = ordinary_life(1, 0.03);
  life.add("shop.Report.write", [](int second) {
    const int lasts = second / 400 == 4 ? 2 : 8;
    return (second + 300) % 400 < lasts ? 2.0 / lasts : 0;
  });
  EXPECT_THAT(incidents_of(life.profile), IsEmpty()) << report_of(life.profile, "text");
}

TEST(Incidents, MoreLoadIsOneOfTheWholeProcess) {
  const DrawnProfile life = ordinary_life(1, 0.5, kHourOfHistory, between(2000, 2300, 3, 1));
  const std::vector<Incident> found = incidents_of(life.profile);
  ASSERT_EQ(found.size(), 1) << report_of(life.profile, "text");
  expect_incident(found[0], 2000, 2300, "");
}

TEST(Incidents, TheEndOfALullOrOfAGapIsNone) {
  DrawnProfile life = ordinary_life(1, 0.5, kHourOfHistory, between(2000, 2800, 0.05, 1));
  EXPECT_THAT(incidents_of(life.profile), IsEmpty());
  life = ordinary_life(1, 0.5);
  life.profile.recorded = {{0, 300 * kSecond}, {1500 * kSecond, life.profile.duration}};
  std::erase_if(life.profile.samples, [](const Sample& each) {
    return each.time >= 300 * kSecond && each.time < 1500 * kSecond;
  });
  EXPECT_THAT(incidents_of(life.profile), IsEmpty()) << report_of(life.profile, "text");
}

TEST(Incidents, ADeployThatStaysHidesNoLaterOne) {
  DrawnProfile life = ordinary_life(1, 0.2);
  life.add("shop.Audit.log", between(700, kHourOfHistory, 0.1));
  life.add("shop.Audit.log", between(2500, 2560, 0.5));
  const std::vector<Incident> found = incidents_of(life.profile);
  ASSERT_EQ(found.size(), 2) << report_of(life.profile, "text");
  expect_incident(found[0], 700, kHourOfHistory, "shop.Audit.log");
  EXPECT_TRUE(found[0].goes_on);
  expect_incident(found[1], 2500, 2560, "shop.Audit.log");
  EXPECT_FALSE(found[1].goes_on);
}

TEST(Incidents, ADaysTideIsNoneAlsoOnceItsSamplesAreSummed) {
  DrawnProfile life = ordinary_life(1, 0.05, 24 * kHourOfHistory);
  life.add("shop.Export.write", between(50'000, 50'300, 0.5));
  for (const int slack : {20, 300}) {
    const std::vector<Incident> found = incidents_of(life.profile);
    ASSERT_EQ(found.size(), 1) << report_of(life.profile, "text");
    expect_incident(found[0], 50'000, 50'300, "shop.Export.write", slack);
    compact(life.profile, {.most_samples = 20'000});
    ASSERT_GT(life.profile.time_resolution, 60 * kSecond);
  }
}

TEST(Incidents, EachHasACommandThatShowsIt) {
  const DrawnProfile life = hour_with_three(1);
  const TempDir folder;
  const std::string directory = folder / "last night's";
  std::filesystem::create_directory(directory);
  const std::string file = folder.write(
      "last night's/" +
          HistoryFile::named_for(life.profile.info.start_unix_time, life.profile.duration).name,
      recording_of(life.profile));
  EXPECT_THAT(
      output_of({jvmbpf_program(), "report", directory}),
      ContainsRegex("When something grew\n  [-0-9T:]+, for 2[01].0 s\n    shop.Export.write "
                    "in shop.Main: from 0.00 to [.0-9]+ cores\n    jvmbpf diff '"));
  const auto report =
      nlohmann::json::parse(output_of({jvmbpf_program(), "report", directory, "-f", "json"}));
  const char* shown[] = {"shop.Export.write", "shop.Route2.serve", "G1FullCollector::collect"};
  ASSERT_EQ(report["incidents"].size(), std::size(shown));
  for (std::size_t i = 0; i < std::size(shown); ++i) {
    const auto command = report["incidents"][i]["command"].get<std::string>();
    const auto diff = nlohmann::json::parse(output_of(
        {"sh", "-c", "\"$0\"" + command.substr(command.find(' ')) + " -f json", jvmbpf_program()}));
    EXPECT_EQ(diff["causes"].at(0)["name"], shown[i]) << command;
  }
  EXPECT_THAT(output_of({jvmbpf_program(), "report", file}), Not(HasSubstr("When something grew")));
}

}  // namespace
}  // namespace jvmbpf::test
