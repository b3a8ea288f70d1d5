#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <zstd.h>

#include <protozero/pbf_writer.hpp>

#include "tests/profile/made_recording.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/formats/input.h"
#include "userspace/formats/recording/chunk_decoder.h"
#include "userspace/formats/recording/messages.h"
#include "userspace/query/selection.h"

namespace jvmbpf::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void check_seeded(const auto& property) {
  const auto result = rc::detail::checkTestable(
      property, rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 1, .maxSuccess = 60});
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

TEST(Recording, SamplesComeBackInWhateverPiecesTheBytesArrive) {
  check_seeded([](std::uint32_t seed, std::uint8_t count, std::uint8_t piece) {
    MadeRecording made;
    made.add_random(seed, count);
    const Profile profile = must(read_bytes(made.bytes, piece + 1));
    RC_ASSERT(describe_samples(profile) == made.expected);
    RC_ASSERT(profile.warnings.empty());
  });
}

TEST(Recording, ACutAtAnyByteGivesTheWholeChunksBeforeIt) {
  for (std::uint32_t seed = 1; seed <= 2; ++seed) {
    MadeRecording made;
    made.add_random(seed, 30);
    ASSERT_GT(made.samples_by_end.size(), 1U) << "there is only one chunk";
    for (std::size_t size = 0; size < made.bytes.size(); ++size) {
      const auto profile = read_bytes(made.bytes.substr(0, size));
      if (size < recording::kHeaderSize) {
        ASSERT_THAT(error_of(profile), HasSubstr("ends inside its header"));
        continue;
      }
      ASSERT_EQ(describe_samples(*profile), made.whole_within(size)) << seed << " " << size;
      ASSERT_THAT(profile->warnings, ElementsAre(HasSubstr("test.data is cut short")));
    }
  }
}

TEST(Recording, AnySpanOrGaugeComesBack) {
  check_seeded([](const std::string& text, std::int64_t value, std::int32_t start,
                  std::uint32_t duration, bool has_owner) {
    MadeRecording made;
    const auto process = has_owner ? std::optional{ProcessId{0}} : std::nullopt;
    const auto thread = has_owner ? std::optional{ThreadId{1}} : std::nullopt;
    made.writer.add_gauge({text, process, start, value});
    made.writer.add_span({"kind", text, ProcessId{0}, thread, start, duration, {{text, text}}});
    must(made.writer.finish(kSecond));
    const Profile profile = must(read_bytes(made.bytes));
    const std::string valid = to_valid_utf8(text);
    const Gauge& gauge = profile.gauges.at(0);
    RC_ASSERT(gauge.name == valid && gauge.process == process && gauge.time == start &&
              gauge.value == value);
    const Span& span = profile.spans.at(0);
    RC_ASSERT(span.name == valid && span.thread == thread && span.start == start &&
              span.duration == duration && span.details.at(valid) == valid);
  });
}

TEST(Recording, DamageToAnyByteGivesTheWholeChunksBeforeIt) {
  MadeRecording made;
  made.add_random(3, 25);
  for (std::size_t i = recording::kHeaderSize; i < made.bytes.size(); ++i) {
    std::string bytes = made.bytes;
    bytes[i] ^= 0x10;
    const Profile profile = must(read_bytes(bytes));
    ASSERT_EQ(describe_samples(profile), made.whole_within(i)) << i;
    ASSERT_THAT(profile.warnings, ElementsAre(HasSubstr("test.data is"))) << i;
  }
}

TEST(Recording, KeepsWhatIsBesideTheSamples) {
  MadeRecording made;
  made.writer.add_lost("ring full", 2);
  made.writer.add_lost("late", 0);
  must(made.writer.flush(kSecond));
  made.writer.add_lost("ring full", 3);
  made.writer.update_process(ProcessId{0}, {Pid{7},
                                            "shop.\xff",
                                            "/a",
                                            "web",
                                            "pod",
                                            "prod",
                                            JvmInfo{"17", "VM", "auto", true, 9, 8, {"-Xmx1g", ""}},
                                            {"a note"}});
  made.writer.update_thread(ThreadId{1}, {ProcessId{0}, Pid{8}, "renamed"});
  made.writer.add_gauge({kGaugeIdle, std::nullopt, 5, -6});
  made.writer.add_gauge({kGaugeThrottled, ProcessId{0}, 7, 8});
  made.writer.add_span(
      {"gc", "young", ProcessId{0}, ThreadId{1}, 10, 11, {{"cause", "full"}}, 12, 4});
  made.writer.add_note("of the machine");
  made.writer.set_cost({1, 2, 3});
  must(made.writer.finish(2 * kSecond));

  const Profile p = must(read_bytes(made.bytes));
  EXPECT_THAT(p.info, testing::FieldsAre(kStart, "", "", "box", "", "", "", "", 4, 0));
  EXPECT_EQ(p.duration, 2 * kSecond);
  EXPECT_EQ(p.lost, (Counts{{"late", 0}, {"ring full", 5}}));
  using testing::FieldsAre;
  EXPECT_THAT(p.processes,
              ElementsAre(FieldsAre(Pid{7}, "shop.\uFFFD", "/a", "web", "pod", "prod",
                                    testing::Optional(FieldsAre("17", "VM", "auto", true, 9, 8,
                                                                ElementsAre("-Xmx1g", ""))),
                                    ElementsAre("a note"), 0, "", "", false)));
  EXPECT_EQ(p.threads.at(1).name, "renamed");
  EXPECT_THAT(p.gauges, ElementsAre(FieldsAre(kGaugeIdle, std::nullopt, 5, -6),
                                    FieldsAre(kGaugeThrottled, ProcessId{0}, 7, 8)));
  EXPECT_THAT(p.spans, ElementsAre(FieldsAre("gc", "young", ProcessId{0}, ThreadId{1}, 10, 11,
                                             ElementsAre(testing::Pair("cause", "full")), 12, 4)));
  EXPECT_THAT(p.notes, ElementsAre("of the machine"));
  EXPECT_THAT(p.cost, FieldsAre(1, 2, 3));
}

TEST(Recording, StacksSurviveARestartOfTheTree) {
  MadeRecording made;
  std::vector<FrameId> deep(2000, made.frames.intern({.name = "descend"}));
  made.add(0, "work");
  for (int i = 0; i < 800; ++i) {
    deep.back() = made.frames.intern({.name = std::to_string(i)});
    made.writer.add_sample({.frames = deep});
  }
  must(made.writer.flush(kSecond));
  made.add(kSecond, "work");
  made.add(kSecond, "work");
  must(made.writer.finish(kSecond));
  Profile profile = must(read_bytes(made.bytes));
  profile.samples.erase(profile.samples.begin() + 1, profile.samples.end() - 2);
  EXPECT_THAT(sketch_samples(profile),
              ElementsAre("0 shop work main 1", "1000 shop work main 1", "1000 shop work main 1"));
  EXPECT_NE(profile.samples[0].stack, profile.samples[1].stack);
  EXPECT_EQ(profile.samples[1].stack, profile.samples[2].stack);
}

TEST(Recording, SkipsUnknownFields) {
  std::string info = recording::encode_message(RecordingInfo{.host = "box"});
  protozero::pbf_writer{info}.add_string(99, "new");
  std::string chunk;
  protozero::pbf_writer writer{chunk};
  writer.add_message(recording::kInfo, info);
  writer.add_string(200, "new");
  writer.add_fixed64(201, 1);
  writer.add_uint64(202, 1);
  writer.add_bool(recording::kFinished, true);
  const Profile profile = must(read_bytes(file_of_chunk(chunk)));
  EXPECT_EQ(profile.info.host, "box");
  EXPECT_THAT(profile.warnings, IsEmpty());
}

// A checksum stops accidents only: anyone can compute one.
TEST(Recording, NoChunkLeavesAnIdOutOfRange) {
  MadeRecording made;
  made.add_random(5, 3);
  ASSERT_EQ(made.samples_by_end.size(), 1U);
  const std::string body =
      made.bytes.substr(recording::kHeaderSize + sizeof(recording::ChunkHeader));
  std::string chunk(1 << 16, '\0');
  ZSTD_inBuffer in{body.data(), body.size(), 0};
  ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
  ZSTD_DCtx* context = ZSTD_createDCtx();
  ZSTD_decompressStream(context, &out, &in);
  ZSTD_freeDCtx(context);
  chunk.resize(out.pos);
  int refused = 0;
  for (std::size_t i = 0; i < chunk.size() * 8; ++i) {
    std::string changed = chunk;
    changed[i / 8] = static_cast<char>(changed[i / 8] ^ (1 << i % 8));
    Profile p;
    using recording::ChunkDecoder;
    refused += ChunkDecoder{p, kFormatVersion, SIZE_MAX}.add(changed, changed.size()) !=
                       ChunkDecoder::Outcome::kAdded
                   ? 1
                   : 0;
    for (const Thread& thread : p.threads) ASSERT_LT(raw(thread.process), p.processes.size());
    for (std::size_t node = 1; node < p.stacks.size(); ++node) {
      ASSERT_TRUE(raw(p.stacks[node].parent) < node && raw(p.stacks[node].frame) < p.frames.size());
    }
    for (const Sample& s : p.samples) {
      ASSERT_TRUE(raw(s.stack) < p.stacks.size() && raw(s.thread) < p.threads.size() &&
                  raw(s.event) < p.events.size() && s.cut < p.cut_reasons.size());
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, chunk.size() * 8);
}

std::string three_second_file(const TempDir& directory, const std::string& name, Nanos start) {
  MadeRecording made{start, name};
  for (int i = 0; i < 3; ++i) made.add(i * kSecond, name + std::to_string(i));
  must(made.writer.finish(3 * kSecond));
  return directory.write(name, made.bytes);
}

TEST(Inputs, MergeOnOneTimeLineWithARangeOfEach) {
  const TempDir directory;
  const std::string late = three_second_file(directory, "b", kStart + 10 * kSecond);
  const std::string early = three_second_file(directory, "a", kStart);
  const Profile profile = must(load_profile({late + "@-1..", early + "@..2"}));
  EXPECT_THAT(sketch_samples(profile),
              ElementsAre("12000 b b2 main 1", "0 a a0 main 1", "1000 a a1 main 1"));
  EXPECT_EQ(profile.events.size(), 2U);
  EXPECT_EQ(must(select_samples(profile, {})).duration, 3 * kSecond);
}

TEST(Inputs, FoldedStacksReadAsTheCleanFileHoweverTheyWereSaved) {
  const TempDir directory;
  for (const char* text : {"main;a b_[j] 12\nmain 3\n", "\uFEFFmain;a b_[j] 12\r\nmain 3\r\n",
                           "\nmain;a b_[j] 12\n \r\n\nmain 3\n\n", "main;a b_[j] 12 \nmain 3"}) {
    EXPECT_THAT(sketch_samples(must(load_profile({directory.write("in", text)}))),
                ElementsAre("0  a b main 12", "0  main 3"))
        << text;
  }
}

TEST(Inputs, BadOnesSayWhatIsWrong) {
  const TempDir directory;
  const auto error_for = [&](const std::string& text) {
    return error_of(load_profile({directory.write("in", text)}));
  };
  EXPECT_THAT(error_for("a 1\n\nb -2\n"), HasSubstr("line 3 does not end in a space and a number"));
  EXPECT_THAT(error_for("PERFILE2"), HasSubstr("perf's own binary file; run `perf script"));
  EXPECT_THAT(error_for("words"), HasSubstr("not a jvmbpf recording"));
  EXPECT_THAT(error_for(""), HasSubstr("it is empty"));
  EXPECT_THAT(error_for(std::string(5 << 20, 'a')), HasSubstr("longer than the limit"));
  EXPECT_THAT(error_of(load_profile({directory.path()})), HasSubstr("holds no recordings"));
  EXPECT_THAT(error_of(load_profile({directory / "none"})), HasSubstr("No such file"));
}

}  // namespace
}  // namespace jvmbpf::test
