#include "userspace/query/time_range.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

// In Berlin, whose clocks went from 03:00 back to 02:00 on 25 October 2026, at 01:00 UTC.
class ClockTimes : public testing::Test {
 protected:
  using Minutes = std::pair<double, double>;
  static constexpr Nanos kOneMinute = 60 * kSecond;
  static constexpr Nanos kChange = 1'792'890'000 * kSecond;

  ClockTimes() {
    if (const char* zone = std::getenv("TZ")) zone_ = zone;
    ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    ::tzset();
  }
  ~ClockTimes() override {
    zone_ ? ::setenv("TZ", zone_->c_str(), 1) : ::unsetenv("TZ");
    ::tzset();
  }

  // Both the input and the range are in minutes from the change.
  static Minutes range(std::string_view from, std::string_view to, int start = -180,
                       int end = 180) {
    const TimeRange found =
        must(parse_time_range(from, to, kChange + start * kOneMinute, (end - start) * kOneMinute));
    return {start + static_cast<double>(found.from) / kOneMinute,
            start + static_cast<double>(found.to) / kOneMinute};
  }

 private:
  std::optional<std::string> zone_;
};

TEST_F(ClockTimes, TakeTheFormsOfIso8601) {
  for (const char* text : {"2026-10-25T03:00Z", "2026-10-25t03:00:00z", "2026-10-25T03:00:00.000Z",
                           "2026-10-25T03Z", "2026-10-25T04:00+01:00", "2026-10-25T08:30+0530",
                           "2026-10-24T22:00-05", "20261025T030000Z", "2026-10-25 04:00:00 +0100",
                           "2026-10-25 03:00:00 UTC", "2026-10-25T04:00", "20261025T0400",
                           "2026-10-24T24:00-03:00", "04:00", "4:00", "03:00Z", "22:00-05:00"}) {
    EXPECT_EQ(range(text, "").first, 120) << text;
  }
  EXPECT_EQ(range("2026-10-25", "", -600).first, -180);
  EXPECT_EQ(range("03:00:07,5Z", "").first, 120.125);
  EXPECT_EQ(range("0001-01-01T00:00", "9999-01-01T00:00"), Minutes(-180, 180));
}

TEST_F(ClockTimes, ThatNeverWereAreRefused) {
  for (const char* text :
       {"2026-02-30T03:10", "2026-02-29", "2026-04-31T00:00Z", "2026-13-01T00:00",
        "2026-03-29T02:30", "24:01", "03:60", "03:10+25:00", "03:10 soon"}) {
    const auto refused = parse_time_range(text, "", kChange, kOneMinute);
    ASSERT_FALSE(refused) << text;
    EXPECT_THAT(refused.error().text(), testing::HasSubstr(text));
  }
}

TEST_F(ClockTimes, InTheRepeatedHourMeanTheOneThatWasRecorded) {
  for (const std::string day : {"", "2026-10-25T"}) {
    EXPECT_EQ(range(day + "02:10", day + "02:20", -55, -5), Minutes(-50, -40));
    EXPECT_EQ(range(day + "02:10", day + "02:20", 5, 55), Minutes(10, 20));
    EXPECT_EQ(range(day + "02:10", day + "02:20"), Minutes(10, 20));
    EXPECT_EQ(range(day + "02:50", day + "02:10"), Minutes(-10, 10));
    EXPECT_EQ(range(day + "01:50", day + "02:10"), Minutes(-70, -50));
    EXPECT_EQ(range(day + "02:10+02:00", day + "02:10+01:00"), Minutes(-50, 10));
  }
}

TEST_F(ClockTimes, WithoutADateAreOnTheLatestDayThatHasThem) {
  constexpr int kDay = 24 * 60;
  EXPECT_EQ(range("04:00", "04:30", 0, 3 * kDay), Minutes(2 * kDay + 120, 2 * kDay + 150));
  EXPECT_EQ(range("04:00", "04:30", 0, kDay + 130), Minutes(kDay + 120, kDay + 130));
  EXPECT_EQ(range("23:50", "00:10", 0, kDay), Minutes(kDay - 130, kDay - 110));
}

}  // namespace
}  // namespace jvmbpf::test
