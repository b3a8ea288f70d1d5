#include <gmock/gmock.h>

#include "tests/formats/shop_profile.h"
#include "tests/support/jdk.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

void expect_harmless_names(const std::string& text) {
  for (const HostileName& name : kHostileFrames)
    EXPECT_THAT(text, HasSubstr(std::string{name.shown}));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\xff"))));
}

// What a consumer prints, which must come with no complaint.
std::string quiet_output_of(const Command& command) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

std::string pprof(const Command& arguments) {
  return output_of(Command{"go", "tool", "pprof"} + arguments);
}

TEST(Pprof, GivesOurTotalsLinesAndLabels) {
  SKIP_UNLESS(on_path("go"), "needs Go");
  const ShopProfile shop;
  const std::string file = shop.save("cpu.pb.gz");
  const std::string top = pprof({"-top", "-unit=ms", "-nodefraction=0", file});
  EXPECT_THAT(top, HasSubstr("Duration: 10s, Total samples = 10000ms"));
  EXPECT_THAT(top, ContainsRegex(" 1000ms [^\n]* 4000ms 40.00%  shop.Cart.total\n"));
  EXPECT_THAT(top, ContainsRegex(" 2000ms [^\n]* 2000ms 20.00%  shop.Tree.walk\n"));
  EXPECT_THAT(top, ContainsRegex(" 500ms  5.00%  .cut: no unwind table.\n"));
  expect_harmless_names(top);

  EXPECT_THAT(pprof({"-top", "-lines", "-sample_index=samples", "-tagfocus=thread=worker-1", file}),
              AllOf(HasSubstr("accounting for 400, 40.00% of 1000 total"),
                    ContainsRegex(" 300 30.00%  shop.Cart.total Cart.java:12\n")));
}

TEST(Pprof, KeepsAnotherEventsUnit) {
  SKIP_UNLESS(on_path("go"), "needs Go");
  const ShopProfile shop;
  EXPECT_THAT(pprof({"-top", shop.save("alloc.pb.gz", {.event = "alloc"})}),
              AllOf(HasSubstr("Type: alloc"), ContainsRegex(" 4MB +100%  long..\n")));
}

TEST(Callgrind, GivesOurTotalsEvenWithRecursion) {
  SKIP_UNLESS(on_path("callgrind_annotate"), "needs Valgrind");
  const ShopProfile shop;
  const Command annotate{"callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no"};
  const std::string file = shop.save("cpu.callgrind");
  const std::string self = quiet_output_of(annotate + Command{file});
  EXPECT_THAT(self, ContainsRegex("10,000,000,000 +PROGRAM TOTALS"));
  EXPECT_THAT(self, ContainsRegex("\n1,000,000,000 +Cart.java:shop.Cart.total"));
  EXPECT_THAT(self, ContainsRegex("\n1,000,000,000 +[?]+:tcp_recvmsg"));
  expect_harmless_names(self);

  const std::string total = quiet_output_of(annotate + Command{"--inclusive=yes", file});
  EXPECT_THAT(total, ContainsRegex("10,000,000,000 +[?]+:all"));
  EXPECT_THAT(total, ContainsRegex(" 4,000,000,000 +Cart.java:shop.Cart.total"));
  EXPECT_THAT(total, ContainsRegex(" 2,000,000,000 +Tree.java:shop.Tree.walk"));

  EXPECT_THAT(quiet_output_of(annotate + Command{shop.save("alloc.callgrind", {.event = "alloc"})}),
              ContainsRegex("4,194,304 +PROGRAM TOTALS"));
}

std::string xpath(const std::string& file, const std::string& expression) {
  return quiet_output_of({"xmllint", "--nonet", "--xpath", expression, file});
}

// Of the box whose tooltip starts with `name`.
std::string box_attribute(const std::string& file, const std::string& name,
                          const std::string& path) {
  return xpath(file, "string(//*[starts-with(*[1], '" + name + " (')]/" + path + ")");
}

TEST(Svg, IsWellFormedWithOurTotals) {
  SKIP_UNLESS(on_path("xmllint"), "needs xmllint");
  ShopProfile shop;
  shop.profile.processes[1].name = "not XML: \xEF\xBF\xBF";
  const std::string file = shop.save("cpu.svg");
  EXPECT_EQ(box_attribute(file, "all", "@data-value"), "10000000000\n");
  EXPECT_EQ(box_attribute(file, "shop.Cart.total", "@data-value"), "4000000000\n");
  EXPECT_EQ(box_attribute(file, "shop.Cart.total", "*/@width"), "471.30\n");
  EXPECT_EQ(xpath(file, "count(//*[local-name() = 'script' or local-name() = 'img'])"), "0\n");
  expect_harmless_names(xpath(file, "string(/)"));

  EXPECT_EQ(box_attribute(shop.save("alloc.svg", {.event = "alloc"}), "long[]", "@data-value"),
            "4194304\n");
  EXPECT_EQ(box_attribute(shop.save("none.svg", {.include = {"absent"}}), "all", "@data-value"),
            "0\n");
}

using Jfr = JdkTest;

TEST_P(Jfr, RecordingFileGivesOurStacksAndTotals) {
  const ShopProfile shop;
  const std::string totals =
      quiet_output_of({GetParam().java(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                       source_path("tests/formats/JfrTotals.java"), shop.save("all.jfr")});
  const std::string run = "java.lang.Thread#run:840 Interpreted";
  for (const std::string& line : std::vector<std::string>{
           "jdk.ExecutionSample|worker-1|shop.Item#price:7 Inlined|shop.Cart#total:12 JIT "
           "compiled|" +
               run + " = 300\n",
           ("|kernel#tcp_recvmsg:-1 Kernel|libc.so.6#read:-1 Native|memcached#main:-1 Native = "
            "100\n"),
           "#semi;colon:-1 Native|truncated = 5\n",
           "jdk.ObjectAllocationSample|worker-1|long[]|shop.Cart#total:12 JIT compiled|" + run +
               " = 4194304\n",
           "jdk.JavaMonitorEnter|worker-2|shop.Tree|shop.Tree#walk:20 C1 compiled|" + run +
               " = 10000000\n",
           "jvmbpf.Sample|worker-2|wall STATE_SLEEPING|shop.Tree#walk:20 C1 compiled|" + run +
               " = 1500000000\n"}) {
    EXPECT_THAT(totals, HasSubstr(line));
  }
  expect_harmless_names(totals);
}

TEST_P(Jfr, TheToolCountsAndPrintsEveryEvent) {
  const ShopProfile shop;
  const Command jfr{GetParam().tool("jfr"), "-J-XX:TieredStopAtLevel=1", "-J-Duser.timezone=UTC"};
  const std::string file = shop.save("all.jfr");
  EXPECT_THAT(
      quiet_output_of(jfr + Command{"summary", file}),
      AllOf(HasSubstr("Start: 2027-01-15 08:00:00"), HasSubstr("Duration: 10 s"),
            ContainsRegex("jdk.ExecutionSample +1000 "),
            ContainsRegex("jdk.ObjectAllocationSample +8 "), ContainsRegex("jvmbpf.Sample +200 ")));
  EXPECT_THAT(quiet_output_of(jfr + Command{"print", file}),
              AllOf(ContainsRegex("shop.Cart.total.int, String... line: 12"),
                    HasSubstr("weight = 512.0 kB"), ContainsRegex("duration = 5.0+ ms"),
                    HasSubstr("startTime = 08:00:03.005"), Not(HasSubstr("\x1b"))));
}

ON_EVERY_JDK(Jfr, 11);

TEST(JfrOptions, SamplesOfALowerFrequencyKeepTheirShare) {
  ShopProfile shop;
  for (Sample& sample : shop.profile.samples) {
    if (sample.event == EventId{0} && sample.time < 2 * kSecond) sample.weight = 25 * kMillisecond;
  }
  EXPECT_THAT(quiet_output_of({default_jdk().tool("jfr"), "summary", shop.save("mixed.jfr")}),
              ContainsRegex("jdk.ExecutionSample +1300 "));
}

TEST(JfrOptions, OneEventOrNoSamplesStillReads) {
  const ShopProfile shop;
  const Command summary{default_jdk().tool("jfr"), "summary"};
  EXPECT_THAT(
      quiet_output_of(summary + Command{shop.save("lock.jfr", {.event = "lock"})}),
      AllOf(ContainsRegex("jdk.ExecutionSample +0 "), ContainsRegex("jdk.JavaMonitorEnter +2 ")));
  EXPECT_EQ(quiet_output_of({default_jdk().tool("jfr"), "print",
                             shop.save("none.jfr", {.include = {"absent"}})}),
            "");
}

}  // namespace
}  // namespace jvmbpf::test
