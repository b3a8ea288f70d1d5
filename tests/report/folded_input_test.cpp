// Folded stacks as other tools write them.
#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class OthersFolded : public testing::Test {
 protected:
  std::string file(std::string_view text) { return folder_.write(std::to_string(++files_), text); }
  Outcome refolded(std::string_view text, const Command& more = {}) {
    return run_jvmbpf(Command{"report", "-f", "folded", file(text)} + more);
  }

 private:
  TempDir folder_;
  int files_ = 0;
};

TEST_F(OthersFolded, FractionsAreScaledByAPowerOfTen) {
  const Outcome outcome = refolded("main;parse 1.5\nmain;render 0.25\nmain;parse 2.25\n");
  EXPECT_EQ(outcome.out, "main;parse 375\nmain;render 25\n");
  EXPECT_THAT(outcome.err, HasSubstr("multiplied by 100"));
  const std::pair<const char*, const char*> cases[] = {
      {"a 12.0\nb 3.\nc 1e3\n", "a 12\nb 3\nc 1000\n"},
      {"a 2e-05\nb 1.5E-4\nc .1\n", "a 2\nb 15\nc 10000\n"},
      {"a 1,5\nb 0,125\nc 1,234,567\n", "a 1500\nb 125\nc 1234567000\n"},
      {"a 0.30000000000000004\nb 0.1\n", "a 30000000000000\nb 10000000000000\n"}};
  for (const auto& [text, right] : cases) EXPECT_EQ(refolded(text).out, right);
}

TEST_F(OthersFolded, SeveralFilesShareOneScale) {
  EXPECT_EQ(refolded("a 2\n", {file("a 0.5\nb 1\n")}).out, "a 25\nb 10\n");
  const Command diff{"diff", file("a 1.25\n"), file("a 5\n")};
  EXPECT_THAT(run_jvmbpf(diff).out, ContainsRegex("1.25 in all.* 1.25 +5  a\n"));
  EXPECT_EQ(run_jvmbpf(diff + Command{"-f", "folded"}).out, "a 125 500\n");
}

TEST_F(OthersFolded, ValuesPast32BitsAreComparedWhole) {
  EXPECT_EQ(
      run_jvmbpf({"diff", file("a 10000000000\n"), file("a 30000000000\n"), "-f", "folded"}).out,
      "a 10000000000 30000000000\n");
}

TEST_F(OthersFolded, TwoColumnsAreABeforeAndAnAfter) {
  const std::string both = "main;new 0 7\nmain;parse 100 150\nmain;render 40 20\n";
  const Outcome after = refolded(both);
  EXPECT_EQ(after.out, "main;new 7\nmain;parse 150\nmain;render 20\n");
  EXPECT_THAT(after.err, HasSubstr("two values on each line"));
  EXPECT_EQ(refolded(both, {"-e", "before"}).out, "main;parse 100\nmain;render 40\n");
  EXPECT_EQ(run_jvmbpf({"diff", file(both), "-f", "folded"}).out, both);
  EXPECT_EQ(refolded("a\t0.5\t2\n").out, "a 20\n");
  EXPECT_EQ(run_jvmbpf({"diff", file("main 1\n")}).status, 2);
}

TEST_F(OthersFolded, NamesMayEndInANumber) {
  EXPECT_EQ(refolded("main;Worker 3 7\nmain 2\n").out, "main 2\nmain;Worker_3 7\n");
  EXPECT_EQ(refolded("main 10;parse 22 5\n").out, "main 10;parse_22 5\n");
  EXPECT_EQ(refolded("Worker 1; 5\nWorker 2; 6\n").out, "Worker_1 5\nWorker_2 6\n");
}

TEST_F(OthersFolded, CommentsAndEmptyStacksAreNoFunctions) {
  EXPECT_EQ(refolded("# samples: 100\n#\n#private;f 2\n 3\n").out, "#private;f 2\n[no frames] 3\n");
}

TEST_F(OthersFolded, WhatIsAmbiguousIsRefusedWithItsCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"Worker 1 5\nWorker 2 6\n", "line 2 repeats a stack"},
      {"a 1\nb 1,234\n", "line 2 ends in 1,234, whose comma may mark thousands or a fraction"},
      {"a 1\nb nan\n", "line 2 does not end in a space and a number"},
      {"a 1e999\n", "past the limit"}};
  for (const auto& [text, cause] : cases) {
    const Outcome outcome = refolded(text);
    EXPECT_EQ(outcome.status, 1) << text;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace jvmbpf::test
