// Rotating files, and an output that fails.
#include <gmock/gmock.h>

#include <cerrno>
#include <limits>

#include "tests/pipeline/script.h"
#include "tests/support/must.h"
#include "userspace/sink/recording_output.h"

namespace jvmbpf::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Ends a file after each round.
class FilePerRound final : public Rotation {
 public:
  [[nodiscard]] Nanos end_of_file_begun_at(Nanos /*time*/) const override {
    return std::numeric_limits<Nanos>::max();
  }
  bool wants_early_end() override { return true; }
  std::optional<RateChange> review_rate(Nanos /*time*/) override {
    return std::exchange(change, {});
  }
  void begin_file(Nanos /*unix_time*/) override { files.emplace_back(); }
  void end_chunk(const ChunkTally& tally, const Result<void>& /*written*/) override {
    samples += tally.samples;
  }
  void end_file() override { ++ended; }

  RecordHooks hooks() {
    const auto append = [this](std::string_view bytes) -> Result<void> {
      const bool is_header = files.back().empty();
      if (files.size() == full_during && !is_header) return Error{"no space left", ENOSPC};
      files.back() += bytes;
      return {};
    };
    return {.output = append, .rotation = this};
  }

  std::size_t full_during = 0;  // That file, from 1, can't be written.
  std::optional<RateChange> change;
  std::vector<std::string> files;
  std::uint64_t samples = 0;
  std::size_t ended = 0;
};

class Sink : public ::testing::Test {
 protected:
  Sink() {
    script_.exec(kShop, "shop").map(kShop, kLow, apple).map(kShop, kMiddle, pear).tick({}).tick({});
    script_.next_round().tick({.stack = {kLow, kMiddle}});
  }

  Script script_;
  FilePerRound rotation_;
};

TEST_F(Sink, EachFileOfASeriesIsWholeByItself) {
  must(script_.record(rotation_.hooks()));
  ASSERT_EQ(rotation_.files.size(), 3U);
  EXPECT_EQ(rotation_.ended, 3U);
  EXPECT_EQ(rotation_.samples, 3U);
  const Profile first = read_back(rotation_.files[0]), second = read_back(rotation_.files[1]);
  ASSERT_THAT(samples_of(first), ElementsAre("shop/main;apple", "shop/main;apple"));
  ASSERT_THAT(samples_of(second), ElementsAre("shop/main;pear;apple"));
  EXPECT_THAT(samples_of(read_back(rotation_.files[2])), IsEmpty());
  EXPECT_THAT(first.warnings, IsEmpty());
  EXPECT_NE(first.processes[0].key, 0U);
  EXPECT_EQ(first.processes[0].key, second.processes[0].key);
}

TEST_F(Sink, OnlyFilesAfterItsLastSayThatAProcessHadEnded) {
  FrameTable frames;
  auto output =
      must(RecordingOutput::create({}, frames, rotation_.hooks().output, &rotation_, now()));
  const auto slot = std::make_shared<ProcessSlot>();
  output.update(*slot, {.pid = kShop});
  must(output.next_file(now()));
  output.note_end(*slot);
  output.add({"oom_kills", slot, now(), 1});
  must(output.next_file(now()));
  output.add({"oom_kills", slot, now(), 1});
  must(output.finish(now()));
  EXPECT_FALSE(read_back(rotation_.files.at(1)).processes.at(0).ended_earlier);
  EXPECT_TRUE(read_back(rotation_.files.at(2)).processes.at(0).ended_earlier);
}

TEST_F(Sink, TicksAfterAChangeOfRateWeighTheNewPeriod) {
  rotation_.change = {kSecond / 10, "slower now"};
  must(script_.record(rotation_.hooks()));
  EXPECT_EQ(read_back(rotation_.files.at(0)).samples.at(0).weight, kSecond / 99);
  const Profile second = read_back(rotation_.files.at(1));
  EXPECT_EQ(second.samples.at(0).weight, kSecond / 10);
  EXPECT_THAT(second.notes, ElementsAre("slower now"));
}

TEST_F(Sink, TheNextFileCountsWhatAFullDiskCost) {
  rotation_.full_during = 1;
  script_.lose("ring full", 5);
  must(script_.record(rotation_.hooks()));
  const Profile second = read_back(rotation_.files.at(1));
  EXPECT_THAT(samples_of(second), ElementsAre("shop/main;pear;apple"));
  EXPECT_EQ(second.lost, (Counts{{"disk full", 2}, {"ring full", 5}}));
}

TEST_F(Sink, WithOneFileAFailedWriteIsTheRecordingsError) {
  for (const int good_writes : {0, 1}) {
    int writes = 0;
    bool has_started = false;
    const auto recorded = script_.record({.output = [&](std::string_view) -> Result<void> {
                                            if (writes++ < good_writes) return {};
                                            return Error{"the disk has gone", EIO};
                                          },
                                          .started =
                                              [&] {
                                                has_started = true;
                                                return Result<void>{};
                                              }});
    ASSERT_FALSE(recorded);
    EXPECT_EQ(recorded.error().code(), EIO);
    EXPECT_EQ(writes, good_writes + 1);
    EXPECT_EQ(has_started, good_writes > 0);
  }
}

}  // namespace
}  // namespace jvmbpf::test
