// The VIEW options, as they are typed, on the profile that shop_profile.h describes.

#include <gmock/gmock.h>

#include "tests/formats/shop_profile.h"
#include "tests/report/recorded.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class ViewOptions : public ::testing::Test {
 protected:
  [[nodiscard]] std::string folded(const Command& view) const {
    return output_of(Command{"env", "TZ=UTC", jvmbpf_program(), "report", file_, "-f", "folded"} +
                     view);
  }
  [[nodiscard]] std::int64_t total(const Command& view) const {
    return Stacks::parse(folded(view)).total();
  }

  ShopProfile shop_;
  std::string file_ = shop_.folder.write("shop.data", recording_of(shop_.profile));
};

TEST_F(ViewOptions, ByAddsRootsInOrder) {
  const auto cache = [&](const Command& by) { return folded(by + Command{"--include", "^read$"}); };
  EXPECT_EQ(cache({}), "memcached;main;read;tcp_recvmsg 100\n");
  EXPECT_EQ(cache({"--by", "none"}), "main;read;tcp_recvmsg 100\n");
  EXPECT_EQ(cache({"--by", "container,pod,tid,cpu,state,pid"}),
            "cache;200;0;running;200;main;read;tcp_recvmsg 100\n");
}

TEST_F(ViewOptions, WhereOrsOneKeyAndAndsSeveral) {
  EXPECT_EQ(total({"--where", "thread=worker"}), 600);
  EXPECT_EQ(total({"--where", "thread=-1$", "--where", "thread=memc"}), 500);
  EXPECT_EQ(total({"--where", "thread=-1$", "--where", "thread=memc", "--where", "pid=100"}), 400);
}

TEST_F(ViewOptions, ExcludeWinsOverInclude) {
  EXPECT_EQ(total({"--include", "Cart", "--include", "Tree"}), 600);
  EXPECT_EQ(total({"--include", "Cart", "--exclude", "price$"}), 100);
  EXPECT_EQ(total({"--include", "total$", "--lines", "--annotate"}), 400);
  EXPECT_EQ(total({"--exclude", "cut:"}), 950);
}

TEST_F(ViewOptions, TimesCountFromTheStartTheEndOrTheClock) {
  EXPECT_EQ(total({"--from", "1", "--to", "2500ms"}), 150);
  EXPECT_EQ(total({"--from", "-2s"}), 150);
  EXPECT_EQ(total({"--from", "08:00:03", "--to", "2027-01-15T08:00:04"}), 100);
  EXPECT_EQ(stacks_of(file_ + "@1..2.5").total(), 150);
  EXPECT_EQ(total({file_ + "@..1"}), 1100);
}

TEST_F(ViewOptions, FramesTakeLinesSignaturesAndKinds) {
  const Command price{"--by", "none", "--include", "price"};
  EXPECT_EQ(folded(price + Command{"--lines", "--signatures", "--annotate"}),
            "java.lang.Thread.run():840_[0];shop.Cart.total(int, java.lang.String[]):12_[j];"
            "shop.Item.price():7_[i] 300\n");
  EXPECT_EQ(folded(price + Command{"--reverse"}),
            "shop.Item.price;shop.Cart.total;java.lang.Thread.run 300\n");
  EXPECT_EQ(folded({"--by", "pid", "--include", "proto", "--reverse"}),
            "300;__proto__;[cut: no unwind table] 5\n");
}

TEST_F(ViewOptions, AnEventIsSummedOrCounted) {
  EXPECT_EQ(total({"-e", "alloc"}), 4 << 20);
  EXPECT_EQ(total({"-e", "alloc", "--count"}), 8);
  const Outcome absent = run_jvmbpf({"report", file_, "-e", "io"});
  EXPECT_EQ(absent.status, 1);
  EXPECT_THAT(absent.err, HasSubstr("this input has cpu, alloc, lock, wall"));
}

TEST_F(ViewOptions, AWrongOneIsNamed) {
  for (const Command& wrong : std::vector<Command>{{"--by", "colour"},
                                                   {"--where", "thread"},
                                                   {"--where", "thread=("},
                                                   {"--include", "["},
                                                   {"--exclude", "*"},
                                                   {"--from", "soon"},
                                                   {"--to", "25:00"}}) {
    const Outcome outcome = run_jvmbpf(Command{"report", file_} + wrong);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, StartsWith("jvmbpf: " + wrong[0]));
  }
}

TEST_F(ViewOptions, FoldedInputHasNoKeys) {
  const std::string input = shop_.folder.write("in.folded", "main;work 3\n");
  for (const std::string key : {"pid", "tid", "cpu", "state", "thread"}) {
    for (const Command& call :
         {Command{"report", input, "--by", key}, Command{"report", input, "--where", key + "=."},
          Command{"diff", input, file_, "--by", key}}) {
      const Outcome outcome = run_jvmbpf(call);
      EXPECT_EQ(outcome.status, 2) << outcome;
      EXPECT_THAT(outcome.err, HasSubstr("folded stacks don't say which " + key));
    }
  }
  // Merged with a recording, they get no made-up pid or state.
  EXPECT_EQ(folded({input, "-e", "samples", "--by", "pid,state"}), "main;work 3\n");
}

TEST(FoldedInput, ReadsAsTheCleanFileInEveryCommand) {
  const TempDir folder;
  const auto shown = [&](const std::string& text) {
    const std::string file = folder.write("in", text);
    return run_jvmbpf({"report", file, "-f", "folded", "--annotate"}).out +
           run_jvmbpf({"report", file}).out + run_jvmbpf({"info", file}).out +
           run_jvmbpf({"diff", file, file}).out;
  };
  const std::string clean = shown("main 3\nmain;a b_[j] 12\n");
  EXPECT_THAT(clean, AllOf(StartsWith("main 3\nmain;a b_[j] 12\n"), HasSubstr("15 samples")));
  for (const char* text : {"main 3\r\nmain;a b_[j] 12\r\n", "\uFEFFmain 3\nmain;a b_[j] 12\n",
                           "\nmain 3\n\r\n\nmain;a b_[j] 12\n\n", "main 3\nmain;a b_[j] 12"}) {
    EXPECT_EQ(shown(text), clean) << text;
  }
  const Outcome bad = run_jvmbpf({"report", folder.write("in", "main 3\r\n\r\nmain;a -15\r\n")});
  EXPECT_EQ(bad.status, 1);
  EXPECT_THAT(bad.err, HasSubstr("line 3 does not end in a space and a number"));
}

}  // namespace
}  // namespace jvmbpf::test
