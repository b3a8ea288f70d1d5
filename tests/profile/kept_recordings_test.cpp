// recordings/ has a real recording of each format version. None is ever made again or changed.
#include <gmock/gmock.h>

#include "base/file.h"
#include "tests/profile/made_recording.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {
namespace {

Result<std::string> kept_recording(std::uint32_t version) {
  return read_file(
      source_path(fmt::format("tests/profile/recordings/format-{}.recording", version)));
}

TEST(KeptRecordings, EveryFormatVersionHasOneThatOpensWhole) {
  for (std::uint32_t version = 1; version <= kFormatVersion; ++version) {
    const auto bytes = kept_recording(version);
    ASSERT_TRUE(bytes) << bytes.error().text() << "; a new format version needs a small recording";
    const Profile profile = must(read_bytes(*bytes));
    EXPECT_EQ(bytes->at(recording::kMagic.size()), static_cast<char>(version));
    EXPECT_THAT(profile.warnings, testing::IsEmpty());
    EXPECT_FALSE(profile.samples.empty());
  }
}

TEST(KeptRecordings, ANewerVersionIsRefused) {
  std::string newer = must(kept_recording(kFormatVersion));
  ++newer[recording::kMagic.size()];
  EXPECT_THAT(error_of(read_bytes(newer)),
              testing::HasSubstr(fmt::format("it has format version {}", kFormatVersion + 1)));
}

// The figures are those that `info` and `report` gave when the file was made.
TEST(KeptRecordings, Version1SaysWhatItDid) {
  const Profile profile = must(read_bytes(must(kept_recording(1))));
  EXPECT_EQ(profile.duration, 5'851'435'425);
  EXPECT_EQ(profile.info.host, "example");
  ASSERT_EQ(profile.processes.size(), 1U);
  EXPECT_THAT(profile.processes[0].jvm,
              testing::Optional(testing::FieldsAre("17.0.15", "OpenJDK 64-Bit Server VM", "auto",
                                                   true, 6, 6, testing::ElementsAre("-Xmx64m"))));
  std::map<std::string, std::pair<int, std::uint64_t>> totals;
  Lines cpu_stacks;
  for (const Sample& sample : profile.samples) {
    const std::string& event = profile.events[raw(sample.event)].name;
    ++totals[event].first;
    totals[event].second += sample.weight;
    if (event != "cpu") continue;
    std::string& stack = cpu_stacks.emplace_back();
    for (StackId id = sample.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      const Frame frame = profile.frames[profile.stacks[raw(id)].frame];
      stack.insert(0, fmt::format(";{}:{}", frame.name, frame.line));
    }
  }
  EXPECT_EQ(totals, (decltype(totals){{"alloc", {296, 155'340'049}},
                                      {"cpu", {15, 789'473'670}},
                                      {"lock", {7, 174'824'698}},
                                      {"wall", {656, 115'273'564'024}}}));
  const auto is_in_seventy = testing::AllOf(
      testing::StartsWith(";clone3:81;start_thread:442;"),
      testing::EndsWith(";java.lang.Thread.run:840;workloads.Runner.run:33;workloads.Split.step:10;"
                        "workloads.Split.seventy:14"));
  EXPECT_THAT(cpu_stacks, testing::Contains(is_in_seventy).Times(2));
  EXPECT_THAT(profile.spans, testing::Contains(testing::Field(&Span::kind, "gc")));
  EXPECT_THAT(profile.gauges, testing::Contains(testing::Field(&Gauge::name, "jvm.gc_pauses")));
}

}  // namespace
}  // namespace jvmbpf::test
