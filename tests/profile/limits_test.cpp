// The limits that docs/recording-format.md states.
#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>

#include "tests/profile/made_recording.h"
#include "userspace/profile/folded_reader.h"

namespace jvmbpf::test {
namespace {

using recording::kMaxStackDepth;
using testing::HasSubstr;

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

TEST(Limits, AZstdBombIsRefusedBeforeItIsDecompressed) {
  EXPECT_THAT(error_of(read_bytes(file_of_chunk(std::string(20 << 20, '\0')))),
              HasSubstr("expands to 20.0 MB, which is past the limit"));
}

TEST(Limits, AZstdBombThatHidesItsSizeIsDamage) {
  std::string file = file_with(field_of(recording::kPadding, std::string(20 << 20, '\0')));
  recording::ChunkHeader header{};
  const std::string body = file.substr(recording::kHeaderSize + sizeof(header));
  header = {static_cast<std::uint32_t>(body.size()), 100, recording::checksum_of(100, body)};
  file.replace(recording::kHeaderSize, sizeof(header), reinterpret_cast<const char*>(&header),
               sizeof(header));
  EXPECT_THAT(must(read_bytes(file)).warnings,
              testing::ElementsAre(HasSubstr("is damaged at byte 12")));
}

// Each is under 1 KB, and within the limit on decompressed bytes.
TEST(Limits, ABombOfSamplesOrSpansIsRefusedBeforeItIsDecoded) {
  for (const std::string& fields : {column_of(recording::kSampleCpus, std::string(4'000'000, '\0')),
                                    repeated(field_of(recording::kSpan, ""), 300'000)}) {
    Profile profile;
    const auto fed = RecordingReader{profile}.feed(file_with(fields));
    ASSERT_FALSE(fed);
    EXPECT_THAT(fed.error().text(), HasSubstr("MB of memory, which is past the limit"));
    EXPECT_EQ(profile.samples.capacity() + profile.spans.capacity(), 0U);
  }
}

TEST(Limits, VeryRegularSamplesAreNoBomb) {
  MadeRecording made;
  for (int i = 0; i < 900'000; ++i) made.writer.add_sample({.weight = UINT64_MAX / 2});
  must(made.writer.finish(kSecond));
  EXPECT_EQ(must(read_bytes(made.bytes)).samples.size(), 900'000U);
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
