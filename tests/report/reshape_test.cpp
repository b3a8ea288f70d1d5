// --focus, --hide, --only and --collapse-recursion, as they are typed.

#include <gmock/gmock.h>

#include "tests/formats/shop_profile.h"
#include "tests/report/recorded.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {
namespace {

class Reshaping : public ::testing::Test {
 protected:
  [[nodiscard]] std::string reshaped(const std::string& stacks, const Command& view) const {
    const std::string file = folder_.write("stacks.folded", stacks);
    return output_of(Command{jvmbpf_program(), "report", file, "-f", "folded"} + view);
  }

  TempDir folder_;
};

TEST_F(Reshaping, FocusStartsAtTheOutermostMatchAndDropsTheRest) {
  EXPECT_EQ(reshaped("a;b;c;b;d 1\nx;b;c 2\na;c 4\n", {"--focus", "^b$"}), "b;c 2\nb;c;b;d 1\n");
  EXPECT_EQ(reshaped("a;b;c 1\nx;b 2\n", {"--focus", "b", "--include", "a", "--hide", "b"}),
            "c 1\n");
}

TEST_F(Reshaping, HiddenTimeGoesToTheCaller) {
  EXPECT_EQ(reshaped("a;b;c 1\na;b 2\na 4\nb;d 8\n", {"--hide", "b", "--hide", "d"}),
            "[hidden] 8\na 6\na;c 1\n");
}

TEST_F(Reshaping, OnlyKeepsOneKind) {
  const std::string stacks =
      "start;java.lang.Thread.run_[0];shop.Cart.add_[j];java.io.File.list_[j];read;sys_read_[k] 1\n"
      "start;gc 2\n";
  EXPECT_EQ(reshaped(stacks, {"--only", "java"}),
            "[hidden] 2\njava.lang.Thread.run;shop.Cart.add;java.io.File.list 1\n");
  EXPECT_EQ(reshaped(stacks, {"--only", "mine"}), "[hidden] 2\nshop.Cart.add 1\n");
  EXPECT_EQ(reshaped(stacks, {"--only", "mine", "--mine", "gc"}), "[hidden] 1\ngc 2\n");
}

TEST_F(Reshaping, RecursionFoldsWithoutLosingAFunction) {
  EXPECT_EQ(reshaped("a;a;a;b 1\na;b;a;b;a;b;c 2\na;b;a;c 4\na;b;b;a;b;b;c 8\na;h;a;b 16\n",
                     {"--collapse-recursion", "--hide", "h"}),
            "a;b 17\na;b;a;c 4\na;b;c 10\n");
}

TEST_F(Reshaping, HoldsForEveryFormatAndForDiff) {
  const ShopProfile shop;
  const std::string file = folder_.write("shop.data", recording_of(shop.profile));
  const auto shows = [&](const Command& command) {
    return output_of(Command{jvmbpf_program()} + command).find("tcp_recvmsg") != std::string::npos;
  };
  std::vector<Command> commands{{"diff", file, file, "-f", "folded"}};
  for (const char* format : {"text", "json", "svg", "callgrind", "otlp", "jfr"})
    commands.push_back({"report", file, "-f", format});
  for (const Command& command : commands) {
    EXPECT_TRUE(shows(command)) << command.back();
    EXPECT_FALSE(shows(command + Command{"--hide", "^tcp_"})) << command.back();
  }
}

}  // namespace
}  // namespace jvmbpf::test
