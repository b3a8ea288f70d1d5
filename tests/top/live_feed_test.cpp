#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/formats/input.h"
#include "userspace/formats/recording/recording_writer.h"
#include "userspace/top/live_profile.h"
#include "userspace/views/top/browser.h"

namespace jvmbpf::test {
namespace {

// A machine on which no function is ever sampled again, as with generated code.
class EndlessTop : public testing::Test {
 protected:
  static constexpr std::uint64_t kSamplesInChunk = 20;

  // Three chunks of 10 s. `bulk` is the length of a name, which doesn't compress.
  void record_segment(std::size_t bulk = 8) {
    FrameTable frames;
    const Nanos start = 1'800'000'000 * kSecond + 30 * kSecond * segments_++;
    feed_.begin_file(start);
    RecordingWriter writer = must(
        RecordingWriter::create({.start_unix_time = start}, frames, [&](std::string_view bytes) {
          feed_.add(bytes);
          return Result<void>{};
        }));
    const EventId event = writer.add_event({"cpu", "ns", kMillisecond, Quantity::kCpuTime});
    const ProcessId process = writer.add_process({.pid = Pid{7}, .name = "shop", .key = 1});
    const ThreadId thread = writer.add_thread({process, Pid{7}, "main"});
    for (Nanos end = 10 * kSecond; end <= 30 * kSecond; end += 10 * kSecond) {
      for (std::uint64_t i = 0; i < kSamplesInChunk; ++i) {
        std::string name(bulk, ' ');
        for (char& letter : name) letter = static_cast<char>('!' + random_() % 90);
        const FrameId frame = frames.intern({.name = name});
        writer.add_sample({.event = event,
                           .thread = thread,
                           .time = end - kSecond,
                           .weight = kMillisecond,
                           .frames = {&frame, 1}});
      }
      must(end == 30 * kSecond ? writer.finish(end) : writer.flush(end));
      feed_.end_chunk({.elapsed = end, .samples = kSamplesInChunk}, {});
      if (watched_) must(live_.update(feed_.take().segments.value(), Browser::kWindow));
    }
    feed_.end_file();
  }

  LiveFeed feed_;
  LiveProfile live_;
  bool watched_ = true;
  int segments_ = 0;
  std::mt19937 random_{1};
};

TEST_F(EndlessTop, TheViewHoldsOnlyWhatItShows) {
  for (int i = 0; i < 50; ++i) record_segment();
  EXPECT_EQ(live_.profile().samples.size(), 3 * kSamplesInChunk);
  EXPECT_EQ(live_.profile().frames.size(), 3 * kSamplesInChunk);
  EXPECT_EQ(live_.profile().threads.size(), 1U);
  EXPECT_TRUE(live_.is_partial());

  must(live_.update(feed_.segments(), std::nullopt));
  EXPECT_EQ(live_.profile().samples.size(), 150 * kSamplesInChunk);
  EXPECT_FALSE(live_.is_partial());
}

TEST_F(EndlessTop, AChosenProcessStaysChosenInLaterSegments) {
  record_segment();
  Browser browser{live_.profile(), true};
  for (const char32_t key : {U'p', char32_t{kKeyEnter}, U'w'}) browser.press(key);
  record_segment();
  must(live_.update(feed_.segments(), browser.window()));
  browser.refresh(live_.is_partial());
  const auto lines = browser.draw(10, "live", "");
  EXPECT_THAT(lines[0].text, testing::HasSubstr("120 cpu samples in "));
  EXPECT_EQ(lines[1].text, "Functions in shop (7)");
}

TEST_F(EndlessTop, APausedViewKeepsAndSavesTheNewestData) {
  watched_ = false;
  for (int i = 0; i < 200; ++i) record_segment(2000);
  const Segments kept = feed_.segments();
  std::size_t bytes = 0;
  for (const Segment& segment : kept) bytes += segment.bytes->size();
  EXPECT_LE(bytes, LiveFeed::kMaxKeptBytes);
  EXPECT_GT(kept.front().number, 0U);
  EXPECT_EQ(kept.back().number, 199U);

  const TempDir folder;
  folder.write("jvmbpf-top-1.data", "earlier");
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  const auto said = save_segments(kept);
  std::filesystem::current_path(before);
  EXPECT_THAT(must(said), testing::ContainsRegex("Saved the last .* in jvmbpf-top-2.data"));
  const Profile saved = must(load_profile({folder / "jvmbpf-top-2.data"}));
  EXPECT_EQ(saved.samples.size(), kept.size() * 3 * kSamplesInChunk);
  EXPECT_EQ(saved.processes.size(), 1U);
  EXPECT_THAT(saved.warnings, testing::IsEmpty());
}

}  // namespace
}  // namespace jvmbpf::test
