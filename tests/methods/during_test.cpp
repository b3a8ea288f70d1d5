#include "userspace/query/during.h"

#include <gmock/gmock.h>

#include "tests/formats/shop_profile.h"
#include "userspace/query/during_summary.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

// In ShopProfile, worker-1 has `cpu` until 4 s, and worker-2 has `wall` from 1 to 3 s.
class During : public ::testing::Test {
 protected:
  void add(const char* kind, const char* name, std::optional<ThreadId> thread, Nanos start_ms,
           Nanos length_ms) {
    shop_.profile.spans.push_back(
        {kind, name, ProcessId{0}, thread, start_ms * kMillisecond, length_ms * kMillisecond});
  }
  Nanos kept(const View& view) {
    return static_cast<Nanos>(must(select_samples(shop_.profile, view)).total);
  }
  DuringSummary summary(const View& view) {
    return summarise_during(must(select_samples(shop_.profile, view)));
  }

  ShopProfile shop_;
};

TEST_F(During, KeepsOnlyTheCallingThreadInsideSlowCalls) {
  add(kSpanCall, "shop.Cart.total", ThreadId{0}, 100, 50);
  add(kSpanCall, "shop.Cart.total", ThreadId{0}, 1000, 300);
  add(kSpanCall, "shop.Cart.total", ThreadId{0}, 1050, 200);  // Recursion counts once.
  add(kSpanCall, "shop.Cart.total", ThreadId{1}, 4000, 900);  // The GC thread runs meanwhile.
  add(kSpanCall, "shop.Cart.other", ThreadId{0}, 2000, 400);
  EXPECT_EQ(kept({.event = "cpu", .during = "shop.Cart.total"}), 350 * kMillisecond);
  EXPECT_EQ(
      kept({.event = "cpu", .during = "java:shop.Cart.total", .slower_than = 200 * kMillisecond}),
      300 * kMillisecond);
  EXPECT_EQ(kept({.event = "cpu", .during = "shop.Cart.*"}), 750 * kMillisecond);
  EXPECT_EQ(kept({.event = "cpu", .during = "shop.Cart.*", .slower_than = kSecond}), 0);
}

TEST_F(During, SelectsNamedSpansAndShowsWallByDefault) {
  add(kSpanApi, "GET /cart[0]", ThreadId{1}, 2400, 200);
  const View view{.during = "GET /cart[0]"};
  EXPECT_EQ(kept(view), 200 * kMillisecond);
  EXPECT_EQ(summary(view).by_state[raw(ThreadState::kSleeping)], 100 * kMillisecond);
}

TEST_F(During, CountsGcPausesAndThrottlingInsideTheCalls) {
  add(kSpanCall, "shop.Tree.walk", ThreadId{1}, 1000, 2000);
  add(kSpanCall, "shop.Tree.walk", std::nullopt, 5000, 2000);
  add("gc", "Pause", std::nullopt, 900, 150);
  add("gc", "Pause", std::nullopt, 6000, 500);
  for (Sample& sample : shop_.profile.samples) {
    if (sample.state == ThreadState::kSleeping) sample.state = ThreadState::kRunnable;
  }
  shop_.profile.gauges.push_back({kGaugeThrottled, ProcessId{0}, 3005 * kMillisecond, kSecond});
  const View view{.during = "shop.Tree.walk"};
  const DuringSummary found = summary(view);
  EXPECT_EQ(found.time, 2 * kSecond);
  EXPECT_EQ(found.gc_pauses, 50 * kMillisecond);
  EXPECT_EQ(found.throttled, 500 * kMillisecond);
  EXPECT_THAT(during_text(view, found), HasSubstr("1 call ran on virtual threads"));
}

TEST_F(During, GivesNoTimesIfNoCallWasSlowEnough) {
  add(kSpanCall, "shop.Cart.total", ThreadId{0}, 100, 50);
  const View view{.during = "shop.Cart.total", .slower_than = kSecond};
  EXPECT_EQ(during_text(view, summary(view)),
            "During shop.Cart.total: 0 calls slower than 1.00 s, of 1 recorded.\n\n");
}

TEST_F(During, NamesWhatWasRecordedWhenNothingMatches) {
  add(kSpanCall, "shop.Cart.total", ThreadId{0}, 100, 50);
  const auto selection = select_samples(shop_.profile, {.during = "Young pause"});
  ASSERT_FALSE(selection);
  EXPECT_EQ(selection.error().hint(), "this input has shop.Cart.total");
}

}  // namespace
}  // namespace jvmbpf::test
