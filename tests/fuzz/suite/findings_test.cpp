// Faults that fuzzing brought out. An overflow fails here in the `asan` preset only, so each test
// also checks a value.
#include <gmock/gmock.h>

#include <filesystem>
#include <functional>

#include "base/file.h"
#include "symbolizer/elf/native_module.h"
#include "symbolizer/hotspot/compiled_method.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/stitch/agent_feed.h"
#include "symbolizer/unwind/host_walker.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/query/during.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/statistics.h"
#include "userspace/runtimes/hotspot/timeline/pause_parser.h"
#include "userspace/views/format_table.h"

namespace jvmbpf::test {
namespace {

TEST(Fuzzed, EveryFormatTakesARecordingThatIsCutBeforeItsEvents) {
  for (const Format& format : report_formats()) {
    EXPECT_TRUE(write_to_string([&](Output& out) { return format.write(Profile{}, {}, out); }))
        << format.name;
  }
}

TEST(Fuzzed, SumsOfTimesStopAtTheirLimit) {
  constexpr Nanos kLimit = Nanos{1} << 62;
  Profile profile{.duration = kSecond, .events = {{"wall", "ns", 0, Quantity::kWallTime}}};
  profile.processes.resize(1);
  profile.threads.resize(1);
  profile.spans = {{kSpanCall, "work", ProcessId{}, ThreadId{}, 0, kSecond}};
  profile.gauges.assign(2, {kGaugeIdle, std::nullopt, 1, INT64_MAX});
  profile.samples.assign(2, {.weight = INT64_MAX});
  const View view{.during = "work"};
  const Selection selection = must(select_samples(profile, view));
  EXPECT_EQ(compute_statistics(selection).idle, kLimit);
  EXPECT_EQ(summarise_during(selection).by_state[0], kLimit);
}

// The library that is the first seed, with a changed .eh_frame header and lengthened by a hole.
bool has_unwind_rules(const std::function<void(Elf64_Shdr&)>& change, off_t size) {
  static const std::string seed = kElfTarget.seeds().front();
  const TempDir directory;
  const ElfFile intact = must(ElfFile::open(must(open_regular(directory.write("intact", seed)))));
  const ElfFile::Section& table = *intact.section(".eh_frame");
  std::string bytes = seed;
  Elf64_Shdr header = table.header;
  change(header);
  bytes.replace(bytes.find(bytes_of(table.header)), sizeof(header), bytes_of(header));
  // So that only the table can give a rule.
  const Elf64_Shdr& text = intact.section(".text")->header;
  bytes.replace(text.sh_offset, text.sh_size, text.sh_size, '\x06');
  const std::string path = directory.write("changed", bytes);
  std::filesystem::resize_file(path, size);
  UnwindTable changed{must(ElfFile::open(must(open_regular(path))))};
  return changed.rule_at(FileOffset{intact.section(".text")->header.sh_offset}).cfa == CFA_REGISTER;
}

TEST(Fuzzed, AHugeUnwindTableIsNotRead) {
  EXPECT_TRUE(has_unwind_rules([](auto& table) { table.sh_size = 1 << 20; }, 1 << 30));
  EXPECT_FALSE(has_unwind_rules([](auto& table) { table.sh_size = 129 << 20; }, 1 << 30));
}

TEST(Fuzzed, AnUnwindTableWithNoSectionIsReadFromAFileOfAnySize) {
  const auto drop_name = [](auto& table) { table.sh_name = 0; };
  EXPECT_TRUE(has_unwind_rules(drop_name, 1 << 20));
  EXPECT_TRUE(has_unwind_rules(drop_name, 129 << 20));
}

TEST(Fuzzed, ADwarfStringEndsWithItsSection) {
  const TempDir directory;
  const std::string seed = kElfTarget.seeds().front();
  const ElfFile intact = must(ElfFile::open(must(open_regular(directory.write("intact", seed)))));
  std::string bytes = seed;
  const Elf64_Shdr& strings = intact.section(".debug_line_str")->header;
  bytes[strings.sh_offset + strings.sh_size - 1] = 'x';
  FrameTable frames;
  auto module =
      NativeModule::open(must(open_regular(directory.write("changed", bytes))), "", Fd{}, frames);
  const FrameId top =
      module.frames_at(FileOffset{intact.section(".text")->header.sh_offset + 8})[0];
  EXPECT_THAT(std::string{frames[top].file}, testing::AnyOf("seed.c", "/src/seed.c"));
}

TEST(Fuzzed, APauseGetsNoCauseIfAnUnreadableEntryFollowsIt) {
  const EventLog::News heap{{{1, "{Heap before GC invocations=0 (full 0):"},
                             {2, "Heap after GC invocations=1 (full 0):"},
                             {3, "?"}}};
  const std::vector<Span> spans = PauseParser{"G1", 17}.parse(heap, {}, {.cause = "System.gc()"});
  ASSERT_EQ(spans.size(), 1U);
  EXPECT_FALSE(spans[0].details.contains("cause"));
}

TEST(Fuzzed, AnAnswerFromTheEndOfTimeFindsItsCode) {
  AgentFeed feed;
  feed.add(channel::RecordType::kStub, bytes_of(channel::Code{.address = 0x1000, .size = 16}));
  feed.add(channel::RecordType::kAnswer, bytes_of(channel::Answer{.time = INT64_MAX - 1}));
  const AgentAnswer* answer = feed.answers.next_answer(0, 0);
  ASSERT_NE(answer, nullptr);
  EXPECT_NE(feed.code.find(VirtAddr{0x1000}, answer->header.time), nullptr);
}

TEST(Fuzzed, TheAgentsInliningIsBounded) {
  const auto frames_found = [](std::uint16_t depth) {
    JitCode code{.method = 8, .details = bytes_of(channel::ScopeChange{16, 0, depth})};
    while (depth-- > 0) code.details += bytes_of(channel::JavaFrame{8, 0});
    return code.frames_at(VirtAddr{0}).size();
  };
  EXPECT_EQ(frames_found(256), 256U);
  EXPECT_EQ(frames_found(257), 1U);
}

// Each scope is called by the one before it, so no decoding is ever more than two deep.
TEST(Fuzzed, InliningThatGrowsScopeByScopeIsBounded) {
  const auto is_read = [](std::uint32_t depth) {
    std::string scopes(1, '\0'), pcs;
    for (std::uint32_t pc = 0, caller = 0; pc < depth; ++pc) {
      const auto offset = static_cast<std::uint32_t>(scopes.size());
      pcs += bytes_of(pc) + bytes_of(offset);
      if (caller >= 192) scopes += static_cast<char>(192 + caller % 64);
      scopes += static_cast<char>(caller >= 192 ? (caller - 192) / 64 : caller);
      scopes.append("\1\1\0\0\0", 5);  // The first method, at its start, with no values.
      caller = offset;
    }
    // Is used, id, method, then where the metadata, the scopes, the pcs and their end are.
    const std::uint64_t header[] = {
        1, 5, 8, 16, 56, 56 + scopes.size(), 56 + scopes.size() + pcs.size()};
    const NameLayout layout{.nmethod_size = 56,
                            .nmethod_method = 16,
                            .nmethod_id = 8,
                            .nmethod_pcs = 40,
                            .pc_desc_size = 8,
                            .pc_desc_scope = 4,
                            .nmethod_scopes = 32,
                            .nmethod_dependencies = 48,
                            .nmethod_metadata = 24};
    const std::string bytes = bytes_of(header) + scopes + pcs;
    const StackCopy memory{VirtAddr{0x1000}, std::as_bytes(std::span{bytes})};
    return CompiledMethod::read(memory, layout, 0x1000, 5).has_value();
  };
  EXPECT_TRUE(is_read(256));
  EXPECT_FALSE(is_read(257));
}

}  // namespace
}  // namespace jvmbpf::test
