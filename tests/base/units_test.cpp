#include "base/units.h"

#include <gtest/gtest.h>

#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

TEST(Units, TimesAreSecondsOrHaveAUnit) {
  EXPECT_EQ(must(parse_time("60")), 60 * kSecond);
  EXPECT_EQ(must(parse_time("1.5")), 1500 * kMillisecond);
  EXPECT_EQ(must(parse_time("500ms")), 500 * kMillisecond);
  EXPECT_EQ(must(parse_time("5m")), 300 * kSecond);
  EXPECT_EQ(must(parse_time("7d")), kSecond * 7 * 86'400);
  for (const char* bad : {"", "s", "-1", "1,5", "5min", "1e3", "nan", "inf", "99999999d"}) {
    const auto time = parse_time(bad);
    ASSERT_FALSE(time) << bad;
    EXPECT_EQ(time.error().message(), "'" + std::string{bad} + "' is not a time");
  }
}

TEST(Units, SizesArePowersOf1024) {
  EXPECT_EQ(must(parse_size("4096")), 4096);
  EXPECT_EQ(must(parse_size("512k")), 512 << 10);
  EXPECT_EQ(must(parse_size("10MB")), 10 << 20);
  EXPECT_EQ(must(parse_size("1.5G")), 3 << 29);
  for (const char* bad : {"", "k", "-1k", "5s", "99999999t"}) EXPECT_FALSE(parse_size(bad)) << bad;
}

TEST(Units, AreShownWithThreeDigits) {
  EXPECT_EQ(format_duration(0), "0 s");
  EXPECT_EQ(format_duration(850 * kMicrosecond), "850 us");
  EXPECT_EQ(format_duration(kSecond - 1), "1.00 s");
  EXPECT_EQ(format_duration(303 * kSecond), "5m 03s");
  EXPECT_EQ(format_duration(7260 * kSecond), "2h 01m");
  EXPECT_EQ(format_size(512), "512 B");
  EXPECT_EQ(format_value(3 << 19, "bytes"), "1.50 MB");
  EXPECT_EQ(format_value(1'002'003, "count"), "1,002,003");
}

TEST(Units, RoundingHidesNoLoss) {
  EXPECT_EQ(format_percent(0, 0), "0.0%");
  EXPECT_EQ(format_percent(1, 1'000'000), "<0.1%");
  EXPECT_EQ(format_percent(999'999, 1'000'000), "99.9%");
  EXPECT_EQ(format_percent(7, 7), "100.0%");
}

}  // namespace
}  // namespace jvmbpf::test
