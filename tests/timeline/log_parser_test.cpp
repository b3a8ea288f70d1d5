#include <gmock/gmock.h>

#include "userspace/runtimes/hotspot/timeline/jit_parser.h"
#include "userspace/runtimes/hotspot/timeline/pause_parser.h"

namespace jvmbpf::test {
namespace {

constexpr const char* kHeapBefore =
    "{Heap before GC invocations=1 (full 0):\n garbage-first heap   total 65536K, used 900K [0x1)\n"
    " Metaspace       used 77K, committed 320K, reserved 1114112K\n}";
constexpr const char* kHeapAfter =
    "{Heap after GC invocations=2 (full 0):\n garbage-first heap   total 65536K, used 100K "
    "[0x1)\n}";

TEST(PauseParser, JoinsAPauseThatTwoReadingsShare) {
  PauseParser parser{"G1", 17};
  const std::string operation = "Executing VM operation: G1CollectForAllocation";
  EXPECT_THAT(parser.parse({{{11, kHeapBefore}}}, {{{10, operation}}}, {}), testing::IsEmpty());
  EXPECT_TRUE(parser.is_within_operation());
  const auto spans = parser.parse({{{18, kHeapAfter}}}, {{{20, operation + " done"}}}, {"why", {}});
  ASSERT_EQ(spans.size(), 2U);
  EXPECT_EQ(spans[0].duration, 10);
  EXPECT_EQ(spans[1].name, "G1 Young");
  EXPECT_EQ(spans[1].duration, 7);
  EXPECT_EQ(spans[1].details,
            (std::map<std::string, std::string>{
                {"cause", "why"}, {"heap_before", "921600"}, {"heap_after", "102400"}}));
}

TEST(PauseParser, BeginsAPauseOfG1OnceTheThreadsHaveStopped) {
  PauseParser parser{"G1", 17};
  const std::string operation = "Executing VM operation: G1CollectForAllocation";
  parser.parse({}, {}, {.stopping_before = 500, .stopping_after = 502});
  const auto spans = parser.parse({{{40, kHeapBefore}, {50, kHeapAfter}}},
                                  {{{10, operation}, {52, operation + " done"}}},
                                  {.stopping_before = 505, .stopping_after = 505});
  ASSERT_EQ(spans.size(), 2U);
  EXPECT_EQ(spans[1].start, 15);
  EXPECT_EQ(spans[1].duration, 35);
}

TEST(PauseParser, SaysWhenARemarkIncludesStoppingTheThreads) {
  const std::string operation = "Executing VM operation: G1PauseRemark";
  const EventLog::News operations{{{10, operation}, {50, operation + " done"}}};
  const Span whole = PauseParser{"G1", 17}.parse({}, operations, {}).back();
  EXPECT_EQ(whole.duration, 40);
  EXPECT_TRUE(whole.details.contains("includes"));
  const Span own = PauseParser{"G1", 17}.parse({}, operations, {.pauses = {{20, 45}}}).back();
  EXPECT_EQ(own.duration, 25);
  EXPECT_FALSE(own.details.contains("includes"));
}

TEST(PauseParser, NeverJoinsAcrossLostEntries) {
  PauseParser parser{"G1", 17};
  const std::string operation = "Executing VM operation: G1PauseRemark";
  parser.parse({{{11, kHeapBefore}}}, {{{10, operation}}}, {});
  EXPECT_THAT(parser.parse({{{900, kHeapAfter}}, true}, {{{901, operation + " done"}}, true}, {}),
              testing::IsEmpty());
}

// The JVM's memory is its owner's to write.
TEST(LogParsers, TakeNoHarmFromCutLines) {
  for (const std::string line :
       {"Executing safepoint VM operation: ZMarkEnd (Warmup) done", kHeapBefore, "::f (1 bytes)",
        "  71 % !   4       shop.Cart::total @ 12 (55 bytes)", "nmethod 71% 0x1 code [0x2, 0x3]",
        "Uncommon trap: reason=unstable_if action=none pc=0x1 method=shop.Cart.total()I @ 14 c2"}) {
    PauseParser pauses{"G1", 17};
    CompilationParser compilations;
    for (std::size_t from = 0; from < line.size(); ++from) {
      for (std::size_t size = 0; from + size <= line.size(); ++size) {
        const LogEntry entry{1, line.substr(from, size)};
        // A shorter cut of the first line began an operation, which only the whole line ends.
        const bool ends_operation = entry.text == line && line.ends_with(" done");
        EXPECT_EQ(pauses.parse({{entry}}, {{entry}}, {"cause", {}}).empty(), !ends_operation);
        EXPECT_FALSE(compilations.parse(entry));
        EXPECT_EQ(parse_deoptimization(entry).has_value(),
                  entry.text.starts_with("Uncommon trap: reason="));
      }
    }
  }
}

TEST(CompilationParser, TellsTheTierFromTheId) {
  for (const auto& [line, tier] : {std::pair{"   3 %     2       a.B::c @ 2 (5 bytes)", "2"},
                                   {"   3             a.B::c (5 bytes)", "4"},
                                   {"   3  s!         a.B::c (5 bytes)", "4"}}) {
    CompilationParser parser;
    parser.parse({5, line});
    const Span span = parser.parse({9, "nmethod 3 0x1 code [0x2, 0x3]"}).value_or(Span{});
    EXPECT_EQ(span.name, "a.B.c");
    EXPECT_THAT(span.details, testing::Contains(testing::Pair("tier", tier))) << line;
  }
}

}  // namespace
}  // namespace jvmbpf::test
