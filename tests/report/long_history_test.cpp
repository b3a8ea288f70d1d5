// A `watch` directory that is too long to keep each sample of.

#include <gmock/gmock.h>

#include <array>

#include "base/own_cost.h"
#include "base/units.h"
#include "tests/report/shown.h"
#include "userspace/formats/history.h"
#include "userspace/formats/input.h"
#include "userspace/formats/recording/recording_writer.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/statistics.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class LongHistory : public ::testing::Test {
 protected:
  static constexpr Nanos kFileLength = 60 * kSecond;
  static constexpr Nanos kFirstMidnight = 1'767'225'600 * kSecond;
  static constexpr Compaction kSmall{.most_samples = 1000};

  // Each second has samples in three of seven functions, and a reading. A pause begins in the
  // minute before, and the one of minute 7 is the longest.
  void write_minutes(int from, int to) {
    for (int minute = from; minute < to; ++minute) write_minute(minute, 100 * kMillisecond);
  }
  void write_minute(int minute, Nanos early) {
    const Nanos start = kFirstMidnight + minute * kFileLength;
    directory_.write(HistoryFile::named_for(start, kFileLength).name,
                     minute_at(start, minute, early));
  }
  Profile load(const std::optional<Compaction>& compaction, const std::string& range = "") const {
    return must(load_profile({directory_.path() + range}, compaction));
  }

  TempDir directory_;

 private:
  static std::string minute_at(Nanos start, int minute, Nanos early) {
    std::string bytes;
    FrameTable frames;
    auto writer = must(RecordingWriter::create({start}, frames, [&](std::string_view more) {
      bytes += more;
      return Result<void>{};
    }));
    const EventId cpu = writer.add_event({"cpu", "ns", kMillisecond, Quantity::kCpuTime});
    const EventId leaks =
        writer.add_event({"leaks", "bytes", 0, Quantity::kOther, Timing::kSnapshot});
    const ProcessId process = writer.add_process({.pid = Pid{7}, .name = "shop", .key = 1});
    const ThreadId thread = writer.add_thread({process, Pid{8}, "worker"});
    const auto stack_of = [&](int function) {
      return std::array{frames.intern({.name = "f" + std::to_string(function % 7)}),
                        frames.intern({.name = "main"})};
    };
    for (int i = 0; i < 180; ++i) {
      writer.add_sample({.event = cpu,
                         .thread = thread,
                         .time = i * kSecond / 3,
                         .weight = kMillisecond,
                         .cpu = static_cast<std::uint16_t>(i % 2),
                         .frames = stack_of(i * i + minute)});
      if (i % 3 == 0) writer.add_gauge({kGaugeIdle, {}, (i / 3 + 1) * kSecond, kMillisecond});
    }
    writer.add_sample(
        {.event = leaks, .thread = thread, .weight = 100U + minute, .frames = stack_of(0)});
    const Nanos pause = early + (minute == 7 ? 800 : 200) * kMillisecond;
    writer.add_span({kSpanGcPause, "Full", process, {}, -early, pause});
    writer.add_span({kSpanDeoptimization, "f0", process, {}, kSecond});
    writer.add_gauge({"memory.rss", process, kSecond, minute == 3 ? 900 : 100});
    writer.add_gauge({kGaugeGcPauses, process, kSecond, 1});
    writer.add_gauge({kGaugeGcTime, process, kSecond, pause});
    must(writer.finish(kFileLength));
    return bytes;
  }
};

TEST_F(LongHistory, GivesTheTotalsOfEverySample) {
  write_minutes(0, 60);
  const Profile exact = load(std::nullopt);
  const Profile summed = load(Compaction{.most_samples = kSmall.most_samples, .keep_cpus = true});
  ASSERT_EQ(exact.samples.size(), 60U * 180 + 1);
  EXPECT_THAT(summed.warnings, testing::ElementsAre(HasSubstr("times are kept to")));
  for (const View& view :
       {View{}, View{.by = {GroupKey::kCpu, GroupKey::kThread}, .count = true}}) {
    EXPECT_EQ(report_of(summed, "folded", view), report_of(exact, "folded", view));
  }
  EXPECT_EQ(report_of(summed, "folded", {.event = "leaks"}), "shop;main;f0 159\n");
  const Selection all = must(select_samples(summed, {}));
  EXPECT_EQ(compute_statistics(all).idle, 3600 * kMillisecond);
  const JvmEvents pauses = summarize_jvms(all).at(0).pauses;
  EXPECT_EQ(pauses.count, 60U);
  EXPECT_EQ(pauses.time, (59 * 300 + 900) * kMillisecond);
  EXPECT_EQ(pauses.longest()->duration, 900 * kMillisecond);
  EXPECT_EQ(summarize_jvms(all).at(0).deoptimizations.count, 60U);  // No counter has these.
  EXPECT_THAT(summed.gauges,
              testing::Contains(testing::FieldsAre("memory.rss", testing::_, testing::_, 900)));
}

TEST_F(LongHistory, TakesNoMoreMemoryForBeingLonger) {
  write_minutes(0, 200);
  const Profile summed = load(kSmall);
  EXPECT_EQ(summed.stacks.size(), 9U);
  EXPECT_EQ(summed.threads.size(), 1U);
  // The most that each held at any time.
  EXPECT_LE(summed.samples.capacity(), 4 * kSmall.most_samples);
  EXPECT_LE(summed.gauges.capacity(), kSmall.most_samples);
  EXPECT_EQ(must(select_samples(summed, {.count = true})).total, 200U * 180);
}

TEST_F(LongHistory, GivesClockTimesAndAPauseThatEndsInTheNextFile) {
  write_minutes(5, 9);
  const std::string text = report_of(load(kSmall, "@90..120"), "text");
  const Nanos end = kFirstMidnight + 7 * kFileLength;
  EXPECT_THAT(text, HasSubstr("to " + format_local_time(end)));
  EXPECT_THAT(text, HasSubstr("GC pauses: 1, 100 ms in all. Longest: Full, 100 ms at " +
                              format_local_time(end - kSecond) + ".900"));
}

TEST_F(LongHistory, ReadsTheNextFileHoweverLongBeforeItTheRangeEnds) {
  write_minutes(5, 9);
  write_minute(9, 40 * kSecond);
  const Profile profile = load(kSmall, "@190..210");
  EXPECT_EQ(summarize_jvms(must(select_samples(profile, {}))).at(0).pauses.time, 10 * kSecond);
}

TEST_F(LongHistory, TwoRangesEndWhereTheLaterOneDoes) {
  write_minutes(0, 5);
  EXPECT_EQ(
      must(load_profile({directory_.path() + "@10..20", directory_.path() + "@70..80"})).duration,
      70 * kSecond);
}

TEST_F(LongHistory, AllFilesShareOneMemoryLimit) {
  write_minutes(0, 5);
  const auto loaded = load_profile({directory_.path()}, {}, own_peak_resident_bytes() * 3 / 2);
  ASSERT_FALSE(loaded);
  EXPECT_THAT(loaded.error().text(), HasSubstr("choose a shorter range"));
}

}  // namespace
}  // namespace jvmbpf::test
