// The limits that docs/internals/recording-format.md states.
#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>

#include "tests/profile/made_recording.h"
#include "userspace/formats/folded_reader.h"

namespace jvmbpf::test {
namespace {

using recording::kMaxStackDepth;
using testing::HasSubstr;

constexpr std::uint32_t kUnknownField = 200;

std::string field_of(std::uint32_t number, const std::string& bytes) {
  std::string field;
  protozero::pbf_writer{field}.add_bytes(number, bytes);
  return field;
}

std::string column_of(recording::Column column, const std::string& values) {
  return field_of(recording::kFirstColumn + std::uint32_t{column}, values);
}

// A first chunk with an event, a process and a thread, and then `fields`.
std::string file_with(const std::string& fields) {
  return file_of_chunk(field_of(recording::kInfo, "") + field_of(recording::kEvent, "") +
                       field_of(recording::kProcess, "") + field_of(recording::kThread, "") +
                       fields);
}

std::string repeated(const std::string& piece, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += piece;
  return whole;
}

std::size_t depth_of(const Profile& profile, const Sample& sample) {
  std::size_t depth = 0;
  for (StackId id = sample.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) ++depth;
  return depth;
}

TEST(Limits, AChunkPastTheLargestSizeIsDamage) {
  const std::string file =
      file_with(field_of(kUnknownField, std::string(recording::kMaxChunkSize, '\0')));
  EXPECT_THAT(must(read_bytes(file)).warnings,
              testing::ElementsAre(HasSubstr("is damaged at byte 12")));
}

TEST(Limits, AZstdBombThatHidesItsSizeIsDamage) {
  std::string file = file_with(field_of(kUnknownField, std::string(20 << 20, '\0')));
  recording::ChunkHeader header{};
  const std::string body = file.substr(recording::kHeaderSize + sizeof(header));
  header = {static_cast<std::uint32_t>(body.size()), 100, recording::checksum_of(100, body)};
  file.replace(recording::kHeaderSize, sizeof(header), reinterpret_cast<const char*>(&header),
               sizeof(header));
  EXPECT_THAT(must(read_bytes(file)).warnings,
              testing::ElementsAre(HasSubstr("is damaged at byte 12")));
}

// Each is under 1 KB.
TEST(Limits, ABombOfSamplesSpansOrUnknownFieldsStopsAtTheMemoryLimit) {
  constexpr std::size_t kLimit = 4 << 20;
  for (const std::string& fields : {column_of(recording::kSampleCpus, std::string(4'000'000, '\0')),
                                    repeated(field_of(recording::kSpan, ""), 300'000),
                                    field_of(kUnknownField, std::string(8 << 20, '\0'))}) {
    Profile profile;
    const auto fed = RecordingReader{profile, kLimit}.feed(file_with(fields));
    ASSERT_FALSE(fed);
    EXPECT_THAT(fed.error().text(), HasSubstr("needs more than 4.00 MB of memory"));
    EXPECT_LE(profile.samples.capacity() * sizeof(Sample) + profile.spans.capacity() * sizeof(Span),
              kLimit);
  }
}

TEST(Limits, ASpanCountsAsTheMemoryThatItTakes) {
  MadeRecording made;
  for (int i = 0; i < 10'000; ++i) {
    made.writer.add_span({.kind = "io", .name = std::string(100, 'a') + std::to_string(i)});
  }
  must(made.writer.finish(kSecond));
  Profile profile;
  EXPECT_TRUE((RecordingReader{profile, 5 << 20}.feed(made.bytes)));
  EXPECT_EQ(profile.spans.size(), 10'000U);
}

TEST(Limits, AProcessThatChangesForEverTakesItsMemoryOnce) {
  MadeRecording made;
  for (int i = 0; i < 1000; ++i) {
    made.writer.update_process({}, {.name = std::string(1000, 'a')});
    must(made.writer.flush(i));
  }
  must(made.writer.finish(kSecond));
  Profile profile;
  EXPECT_TRUE((RecordingReader{profile, 64 << 10}.feed(made.bytes)));
}

TEST(Limits, VeryRegularSamplesAreNoBomb) {
  MadeRecording made;
  for (int i = 0; i < 900'000; ++i) made.writer.add_sample({.weight = UINT64_MAX / 2});
  must(made.writer.finish(kSecond));
  EXPECT_EQ(must(read_bytes(made.bytes)).samples.size(), 900'000U);
  EXPECT_LT(made.bytes.size(), 2000U);
}

TEST(Limits, VeryRegularSpansAreNoBomb) {
  MadeRecording made;
  for (int i = 0; i < 200'000; ++i) made.writer.add_span({});
  must(made.writer.finish(kSecond));
  EXPECT_EQ(must(read_bytes(made.bytes)).spans.size(), 200'000U);
}

TEST(Limits, TheWriterCutsTheRootOffAStackThatIsTooDeep) {
  MadeRecording made;
  std::vector<FrameId> stack(kMaxStackDepth, made.frames.intern({.name = "descend"}));
  stack.front() = made.frames.intern({.name = "leaf"});
  made.writer.add_sample({.frames = stack});
  stack.push_back(made.frames.intern({.name = "main"}));
  made.writer.add_sample({.frames = stack});
  must(made.writer.finish(kSecond));
  const Profile profile = must(read_bytes(made.bytes));
  ASSERT_EQ(profile.samples.size(), 2U);
  EXPECT_EQ(depth_of(profile, profile.samples[0]), kMaxStackDepth);
  EXPECT_EQ(profile.samples[1].stack, profile.samples[0].stack);
  EXPECT_EQ(profile.cut_reasons[profile.samples[0].cut], "");
  EXPECT_EQ(profile.cut_reasons[profile.samples[1].cut], "too deep");
}

TEST(Limits, AStackThatIsTooDeepIsDamage) {
  const auto samples_read = [](std::size_t depth) {
    std::string steps(depth, char{recording::kFirstRank});
    steps[0] = char{recording::kNewFrame};
    steps[1] = char{recording::kListedFrame};
    const std::string fields =
        repeated(field_of(recording::kString, "a"), 4) + column_of(recording::kStackSteps, steps) +
        column_of(recording::kStackFrames, "\1") + column_of(recording::kSampleCpus, "\1");
    return must(read_bytes(file_with(fields))).samples.size();
  };
  EXPECT_EQ(samples_read(kMaxStackDepth), 1U);
  EXPECT_EQ(samples_read(kMaxStackDepth + 1), 0U);
}

TEST(Limits, AFoldedStackThatIsTooDeepIsRefused) {
  Profile profile;
  FoldedReader reader{profile};
  const std::string deepest = repeated("a;", kMaxStackDepth - 1) + "a 1\n";
  must(reader.feed(deepest));
  const auto fed = reader.feed("a;" + deepest);
  ASSERT_FALSE(fed);
  EXPECT_THAT(fed.error().text(), HasSubstr("line 2 has more frames than the limit of 16,384"));
}

TEST(Limits, FoldedCountsThatCannotBeAddedExactlyAreRefused) {
  Profile profile;
  FoldedReader reader{profile};
  must(reader.feed("a 9007199254740991\nb 1\n"));
  const auto fed = reader.feed("c 1\n");
  ASSERT_FALSE(fed);
  EXPECT_THAT(fed.error().text(), HasSubstr("line 3 takes the total past the limit"));
}

TEST(RecordedParts, ThatAreOutOfOrderOrRangeAreDamage) {
  for (const auto& [from, to] : {TimeRange{-1, 1}, {9, 8}, {0, 1}, {5, 9}, {9, INT64_MAX}}) {
    MadeRecording made;
    made.writer.add_part(2, 5);
    made.writer.add_part(from, to);
    must(made.writer.finish(10));
    EXPECT_THAT(must(read_bytes(made.bytes)).warnings,
                testing::ElementsAre(testing::HasSubstr("damaged")));
  }
}

}  // namespace
}  // namespace jvmbpf::test
