#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include "tests/formats/imported.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/query/diff.h"

namespace jvmbpf::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(PerfImport, EachChoiceOfFieldsHasTheTotalsOfPerfReport) {
  REQUIRE_ROOT();
  SKIP_UNLESS(on_path("perf") && run({"perf", "--version"}).status == 0, "needs perf");
  const TempDir folder;
  const std::string data = folder / "perf.data";
  output_of(Command{"perf", "record", "-q", "-g", "--no-buildid", "--no-bpf-event", "-e",
                    "cpu-clock,page-faults", "-o", data} +
            native_workload("spin", 0.1));
  const std::string report = output_of({"perf", "report", "-i", data, "--stdio", "--no-children",
                                        "-g", "none", "-s", "sym", "-F", "period,sym"});
  std::uint64_t time = 0, faults = 0, in_leaf = 0;
  ASSERT_TRUE(RE2::PartialMatch(report, R"(cpu-clock.*\n# Event count \(approx.\): (\d+))", &time))
      << report;
  ASSERT_TRUE(
      RE2::PartialMatch(report, R"(page-faults.*\n# Event count \(approx.\): (\d+))", &faults));
  ASSERT_TRUE(RE2::PartialMatch(report, R"((\d+) +\[\.\] leaf\s)", &in_leaf)) << report;

  for (const Command& options : std::vector<Command>{
           {},
           {"-G"},
           {"--header", "--ns", "-F", "+pid,+misc", "--show-task-events", "--show-mmap-events"},
           {"-F", "comm,tid,period,event,ip,sym"},
           {"-G", "-F", "period,event,ip,sym,dso"}}) {
    const std::string text = output_of(Command{"perf", "script", "-i", data} + options);
    SCOPED_TRACE(text.substr(0, 1000));
    const Profile profile = must(load_bytes(text));
    EXPECT_THAT(profile.warnings, IsEmpty());
    EXPECT_EQ(total_of(profile, "cpu"), time);
    EXPECT_EQ(total_of(profile, "page-faults"), faults);
    std::uint64_t found = 0;
    for (const Sample* sample : must(select_samples(profile, {})).samples) {
      if (profile.frames[profile.stacks[raw(sample->stack)].frame].name == "leaf")
        found += sample->weight;
    }
    EXPECT_EQ(found, in_leaf);
  }
}

TEST(PerfImport, FramesNeverJoinTheSampleBeforeAnOddTitle) {
  const std::string first = "app 1/1 1.000000: 1000 cpu-clock:\n\t1 leaf (/a)\n\t2 main (/a)\n\n";
  const std::string frames = "\n\t3 other (/a)\n\n";
  const Profile damaged = must(load_bytes(first + "app 1/1 1.00Warning: lost" + frames));
  EXPECT_EQ(folded_of(damaged, plain_view()), "main;leaf 1\n");
  EXPECT_THAT(damaged.warnings, ElementsAre(HasSubstr("no part of a sample")));
  const Profile named = must(load_bytes(first + "# 1 job 1/2 1.100000: 1000 cpu-clock:" + frames));
  EXPECT_EQ(folded_of(named, plain_view()), "main;leaf 1\nother 1\n");
}

TEST(PerfImport, EventsThatDifferInModifiersStayApart) {
  const Profile profile =
      must(load_bytes("app 1/1 1.000000: 1000 cycles:k:\n\t1 a (/a)\n\napp 1/1 1.100000: 7 "
                      "cycles:u:\n\t1 b (/a)\n\n"
                      "app 1/1 1.200000: 50 cycles:\n\t1 c (/a)\n\n"));
  EXPECT_EQ(total_of(profile, "cycles:k"), 1000U);
  EXPECT_EQ(total_of(profile, "cycles:u"), 7U);
  EXPECT_EQ(total_of(profile, "cycles"), 50U);
}

TEST(PerfImport, PaddedFoldedLinesAreNotTakenForIt) {
  const Profile profile = must(load_bytes("main;a 5\nThread:                  12\n"));
  EXPECT_EQ(folded_of(profile, plain_view()), "Thread: 12\nmain;a 5\n");
}

constexpr const char* kPerfText =
    "pool worker 1  4711/4712  [003] 100.000000:   10000000 cpu-clock:pppH: \n"
    "\tffffffff8100013e vfs_read+0x76 ([kernel.kallsyms])\n"
    "\t           f7a0c [unknown] (/usr/lib/libc.so.6 (deleted))\n"
    "\t    7f0000001000 Lshop/Cart;::total->Lshop/Item;::price+0x1c (/tmp/perf-4711.map)\n"
    "\t    7f0000002000 void java.lang.Thread.run()+0x44 (/tmp/perf-4711.map)\n"
    "\t    7f0000003000 StubRoutines (1)+0x10 (/tmp/perf-4711.map)\n"
    "\n"
    "java  4711/4711  [001] 100.500000: PERF_RECORD_LOST lost 25\n"
    "java  4711/4711  [001] 100.990000:   10000000 cpu-clock:pppH: \n"
    "\t            1303 Threads::create_vm(JavaVMInitArgs*, bool*)+0x97 (/jdk/libjvm.so)\n"
    "\t            1130 main+0x20 (/jdk/bin/java)\n"
    "\n";

TEST(PerfImport, ReadsProcessesThreadsKindsAndLosses) {
  const Profile profile = must(load_bytes(kPerfText));
  using enum GroupKey::Kind;
  EXPECT_EQ(folded_of(profile, detailed_view("cpu", {kProcess, kPid, kThread, kTid, kCpu})),
            "java;4711;java;4711;1;main;Threads::create_vm 1\n"
            "java;4711;pool worker 1;4712;3;StubRoutines (1);java.lang.Thread.run_[j];"
            "shop.Cart.total_[j];shop.Item.price_[i];[libc.so.6 (deleted)];vfs_read_[k] 1\n");
  EXPECT_EQ(profile.duration, kSecond);
  EXPECT_EQ(profile.lost, (Counts{{"perf's ring full", 25}}));
  EXPECT_FALSE(profile.knows_completeness());
}

TEST(PerfImport, ReadsTheTextAsEditorsSaveIt) {
  const std::string text = kPerfText;
  const View view = detailed_view("cpu", {GroupKey::kThread, GroupKey::kTid});
  const std::string expected = folded_of(must(load_bytes(text)), view);
  std::string squeezed = text;
  RE2::GlobalReplace(&squeezed, "[ \t]+", " ");
  for (const std::string& saved :
       {absl::StrReplaceAll(text, {{"\n", "\r\n"}}), absl::StrReplaceAll(text, {{"\t", "    "}}),
        absl::StrReplaceAll(text, {{"\n\n", "\n"}}), absl::StrReplaceAll(text, {{"\n", "\n\n"}}),
        "\uFEFF" + text, "\n\n" + text + "\n\n", text.substr(0, text.size() - 2), squeezed}) {
    const Profile profile = must(load_bytes(saved));
    EXPECT_EQ(folded_of(profile, view), expected) << saved;
    EXPECT_THAT(profile.warnings, IsEmpty()) << saved;
  }
}

TEST(PerfImport, ACutSampleIsLeftOutAndOtherLinesAreToldOf) {
  const std::string text = kPerfText;
  const Profile cut = must(load_bytes(text.substr(0, text.size() - 25)));
  EXPECT_EQ(cut.samples.size(), 1);
  EXPECT_THAT(cut.warnings, ElementsAre(HasSubstr("cut short at line 11")));

  const Profile mixed =
      must(load_bytes("Warning:\nProcessed 39 events and lost 13 chunks!\n\n" + text));
  EXPECT_EQ(mixed.samples.size(), 2);
  EXPECT_THAT(mixed.warnings, ElementsAre(HasSubstr("2 lines")));
}

TEST(PerfImport, OneFrameIsNoWholeStackAndAThreadIsNoProcess) {
  const Profile profile =
      must(load_bytes("     my worker 1  9224 31620.237215:    2004008 cycles:u:      56025b3d237d "
                      "total+0x13 (/bin/w)\n"
                      "  w.cpp:7\n"
                      "              dd  9225 31620.239218:       1000 cycles:u:      56025b3d237d "
                      "copy+0x13 (/bin/w)\n"
                      "  [JIT] tid 9224[56025b3d237d]\n"));
  EXPECT_THAT(profile.warnings, IsEmpty());
  EXPECT_EQ(folded_of(profile, detailed_view("cycles", {GroupKey::kProcess, GroupKey::kThread})),
            "[all processes];dd;[cut: no call chain];copy 1000\n"
            "[all processes];my worker 1;[cut: no call chain];total:7 2004008\n");
}

TEST(PerfImport, ANameThatEndsInALineNumberIsNoSourceLine) {
  const std::string line = "            node  9224      56025b3d237d JS:~f /srv/app.js:1\n";
  EXPECT_EQ(must(load_bytes(line + line + line)).samples.size(), 3);
  EXPECT_THAT(refusal_of(absl::StrReplaceAll(line + line, {{"\n", "\r"}})),
              HasSubstr("LF or CRLF"));
}

TEST(PerfImport, LinesUpWithAnotherToolsNamesInADiff) {
  const Profile folded = must(
      load_bytes("StubRoutines (1);java/lang/Thread.run;shop/Cart.total;shop/Item.price;[libc.so.6 "
                 "(deleted)];vfs_read_[k] 1\n"
                 "main;Threads::create_vm 1\n"));
  const Diff diff = must(compare_profiles(folded, must(load_bytes(kPerfText)), plain_view()));
  EXPECT_EQ(must(write_to_string(
                [&](Output& out) { return format_named("folded")->write_diff(diff, out); })),
            "StubRoutines (1);java.lang.Thread.run;shop.Cart.total;shop.Item.price;[libc.so.6 "
            "(deleted)];vfs_read 1 1\n"
            "main;Threads::create_vm 1 1\n");
}

}  // namespace
}  // namespace jvmbpf::test
