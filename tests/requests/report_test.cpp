// What reports make of requests, in a made-up recording with round figures.
#include <gmock/gmock.h>

#include "tests/report/recorded.h"
#include "tests/report/shown.h"
#include "userspace/findings/findings.h"
#include "userspace/formats/input.h"
#include "userspace/profile/compact.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/route_table.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

// One worker. Each second, `/fast` has it for 10 ms. Meanwhile `/slow` arrives, which then has it
// for 100 ms, or for 300 ms in the last of four seconds.
class RequestReport : public ::testing::Test {
 protected:
  RequestReport() {
    made_.duration = 4 * kSecond;
    made_.events = {{"wall", "ns", 0, Quantity::kWallTime, Timing::kInterval},
                    {"http", "ns", 0, Quantity::kRequestTime, Timing::kInterval}};
    made_.processes = {{.pid = Pid{1}, .name = "shop"}};
    made_.threads = {{ProcessId{}, Pid{2}, "worker"}};
    for (int second = 0; second < 4; ++second) {
      const int at = 1000 * second, slow = second == 3 ? 300 : 100;
      add_request("GET /fast", at, at, at + 10, "");
      add_sample(0, "Shop.fast", at + 1, 8, ThreadState::kRunning);
      add_request("GET /slow", at + 1, at + 11, at + 11 + slow, std::to_string(second));
      add_sample(0, "Shop.slow", at + 12, slow - 10, ThreadState::kSleeping);
      add_sample(0, "a.ThreadPoolExecutor.getTask", at + slow + 20, 5, ThreadState::kSleeping);
      add_sample(0, "Shop.tidy", at + 500, 1, ThreadState::kRunning);
    }
  }

  void add_sample(int event, std::string_view frame, int at_ms, int ms, ThreadState state) {
    made_.stacks.push_back(
        {kEmptyStack, made_.frames.intern({.name = frame, .kind = FrameKind::kC2})});
    made_.samples.push_back({.time = at_ms * kMillisecond + 300,
                             .duration = ms * kMillisecond,
                             .weight = static_cast<std::uint64_t>(ms * kMillisecond),
                             .stack = static_cast<StackId>(made_.stacks.size() - 1),
                             .event = static_cast<EventId>(event),
                             .state = state});
  }

  void add_request(const std::string& route, int arrived, int read, int end,
                   const std::string& trace) {
    add_sample(1, route, arrived, end - arrived, ThreadState::kRunning);
    const auto time = [](int ms) { return ms * kMillisecond + 300; };
    made_.spans.push_back(
        request_span(route, {time(arrived), time(end)},
                     {"200", trace, time(read) - time(arrived), {time(read), time(end)}}));
    made_.spans.back().thread = ThreadId{};
  }

  [[nodiscard]] Profile loaded(const std::string& range = "") const {
    return must(load_profile({directory_.write("a.data", recording_of(made_)) + range}));
  }

  TempDir directory_;
  Profile made_;
};

TEST_F(RequestReport, GroupsSamplesByRouteOrTrace) {
  EXPECT_EQ(report_of(loaded(), "folded", {.by = {GroupKey::kRequest}, .count = true}),
            "GET /fast;Shop.fast 4\nGET /slow;Shop.slow 4\n[unknown];Shop.tidy 4\n"
            "[unknown];a.ThreadPoolExecutor.getTask 4\n");
  View view{.by = {GroupKey::kTrace}, .where = {{GroupKey::kTrace, "3"}}};
  EXPECT_EQ(report_of(loaded(), "folded", view), "3;Shop.slow 290000000\n");
  view.event = "http";
  EXPECT_EQ(report_of(loaded(), "folded", view), "3;GET /slow 310000000\n");
}

TEST_F(RequestReport, GivesARequestNothingOfAThreadThatWentBackToItsPool) {
  add_sample(0, "a.ThreadPoolExecutor.getTask", 3305, 1, ThreadState::kSleeping);
  EXPECT_EQ(report_of(loaded(), "folded", {.where = {{GroupKey::kTrace, "3"}}}), "");
}

TEST_F(RequestReport, PlacesAWaitThatStandsForManyByItsOwnTime) {
  add_sample(0, "Shop.query", 3005, 50, ThreadState::kSleeping);
  made_.samples.back().seen_after_us = 40'000;
  for (const char* range : {"", "@3.007..4"}) {
    const View view{
        .by = {GroupKey::kRequest}, .include = {"query"}, .during = "GET /slow", .count = true};
    EXPECT_EQ(report_of(loaded(range), "folded", view), "GET /slow;Shop.query 1\n");
  }
}

TEST_F(RequestReport, HasATableOfRoutes) {
  EXPECT_THAT(
      report_of(loaded(), "text"),
      HasSubstr("  requests      p50      p99   in all   unread      CPU  waiting  route\n"
                "         4   110 ms   310 ms   640 ms  40.0 ms            560 ms  GET /slow\n"
                "         4  10.0 ms  10.0 ms  40.0 ms      0 s  32.0 ms           GET /fast\n"
                "                                                4.00 ms           [unknown]\n"));
}

TEST_F(RequestReport, KeepsOnlyWhatTheSlowRequestsDid) {
  const Profile profile = loaded();
  View view{.by = {}, .during = "GET /*", .slower_than = 200 * kMillisecond};
  EXPECT_EQ(report_of(profile, "folded", view), "Shop.slow 290000000\n");
  const Selection selection = must(select_samples(profile, view));
  const DuringSummary summary = summarise_during(selection);
  EXPECT_EQ(std::tuple(summary.requests, summary.time, summary.unread, summary.elsewhere),
            std::tuple(1, 310 * kMillisecond, 10 * kMillisecond, 0));
  const View of_a_trace{.where = {{GroupKey::kTrace, "2"}}, .during = "GET /*"};
  EXPECT_EQ(summarise_during(must(select_samples(profile, of_a_trace))).time, 110 * kMillisecond);
  const std::vector<RouteTotals> routes = route_totals(selection);
  ASSERT_EQ(routes.size(), 1);
  EXPECT_EQ(std::tuple(routes[0].count, routes[0].p50), std::tuple(1, 310 * kMillisecond));
}

TEST_F(RequestReport, ARangeCutsARequestsTimeButNotItsLatency) {
  const View view{.by = {}, .during = "GET /slow", .slower_than = 200 * kMillisecond};
  const std::string merged = directory_.write("b.data", recording_of(loaded("@3.2..4")));
  for (const Profile& profile : {loaded("@3.2..4"), must(load_profile({merged}))}) {
    const Selection selection = must(select_samples(profile, view));
    EXPECT_EQ(selection.total, 102 * kMillisecond);
    EXPECT_EQ(summarise_during(selection).unread + summarise_during(selection).elsewhere, 0);
    EXPECT_EQ(route_totals(selection).at(0).p99, 310 * kMillisecond);
  }
}

TEST_F(RequestReport, FindsRequestsThatLayUnreadOnlyIfThatIsMuchOfTheirTime) {
  const auto findings = [&] { return find_findings(must(select_samples(made_, {}))); };
  for (int i = 0; i < 20; ++i) add_request("GET /fast", 3400 + i, 3400 + 2 * i, 3401 + 2 * i, "");
  EXPECT_THAT(findings(), ::testing::SizeIs(1));
  EXPECT_EQ(
      findings().at(0).evidence,
      "28 requests lay unread for 230 ms in all. Meanwhile 1 thread served requests for 660 ms, "
      "and GET /slow took 90.9% of that.");
  add_request("GET /slow", 3500, 3500, 3600, "");
  EXPECT_THAT(findings(), ::testing::IsEmpty());
}

TEST_F(RequestReport, ALongHistoryKeepsCountsButNoPercentilesOrTraces) {
  Profile profile = loaded();
  compact(profile, {.most_samples = 4});
  const RouteTotals slow = route_totals(must(select_samples(profile, {}))).at(0);
  EXPECT_EQ(std::tuple(slow.route, slow.count, slow.waiting, slow.p50),
            std::tuple("GET /slow", 4, 560 * kMillisecond, std::nullopt));
  EXPECT_EQ(profile.labels.size(), 3);
}

}  // namespace
}  // namespace jvmbpf::test
