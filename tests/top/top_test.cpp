#include <gmock/gmock.h>

#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kShopStacks =
    "main;checkout;price 50\n"
    "main;browse;price 20\n"
    "main;browse 10\n"
    "main;walk;walk;walk 20\n";

// `jvmbpf top` in a tmux server of the test's own.
class Top : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS(on_path("tmux"), "needs tmux"); }
  void TearDown() override { run(tmux({"kill-server"})); }

  [[nodiscard]] Command tmux(const Command& arguments) const {
    return Command{"tmux", "-u", "-f", "/dev/null", "-S", directory_ / "socket"} + arguments;
  }

  void start(const Command& arguments, const std::string& locale = "C.UTF-8") {
    const std::string script = directory_.write("run", R"sh(trap : INT
      before=$(stty -g); echo shell text; "$@"; status=$?
      test "$before" = "$(stty -g)" && echo "restored, status $status"; read -r line)sh");
    output_of(tmux({"new-session", "-d", "-x", "100", "-y", "24", "-c", directory_.path(), "env",
                    "LC_ALL=" + locale, "sh", script, jvmbpf_program(), "top"}) +
              arguments);
  }

  void press(const Command& keys) { output_of(tmux({"send-keys"}) + keys); }
  std::string screen() { return output_of(tmux({"capture-pane", "-p"})); }
  std::string screen_with(const std::string& pattern) {
    std::string shown;
    try {
      wait_until([&] { return testing::Value(shown = screen(), ContainsRegex(pattern)); }, pattern,
                 30 * kSecond);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error{error.what() + ("\n" + shown)};
    }
    return shown;
  }

  TempDir directory_;
};

TEST_F(Top, GoesFromAFunctionUpItsCallersAndBack) {
  start({directory_.write("shop.folded", kShopStacks)});
  screen_with("NAME\n +70.0% +70.0% +70 +native +price\n +20.0% +20.0% +20 +native +walk\n");
  press({"Enter"});
  screen_with("Callers of price\n.*71.4% +50 +native +checkout\n +28.6% +20 +native +browse\n");
  press({"Down", "Enter"});
  screen_with("Callers of price < browse\n.*100.0% +20 +native +main\n");
  press({"Left", "Left", "Down", "Enter"});
  screen_with("Callers of walk\n.*100.0% +20 +native +main\n +100.0% +20 +native +walk\n");
  press({"f", "o"});
  screen_with("NAME\n +0.0% +100.0% +100 +native +main\n");
  press({"/", "C", "h", "e", "Enter"});
  screen_with("matching 'Che'\n[^\n]*NAME\n[^\n]*checkout\n\n");
  press({"q"});
  screen_with("restored, status 0");
}

TEST_F(Top, FollowsAResizeAndRestoresTheTerminalOnCtrlC) {
  std::string stacks;
  for (int i = 1; i <= 60; ++i)
    stacks += "function" + std::to_string(i) + "x " + std::to_string(i) + "\n";
  start({directory_.write("many.folded", stacks)});
  EXPECT_THAT(screen_with("function41x\nf.unctions"), Not(HasSubstr("shell text")));
  output_of(tmux({"resize-window", "-x", "3", "-y", "2"}));
  screen_with("^jvm\n");
  output_of(tmux({"resize-window", "-x", "90", "-y", "40"}));
  screen_with("function25x\nf.unctions");
  press({"End"});
  screen_with("function1x\nf.unctions");
  press({"C-c"});
  EXPECT_THAT(screen_with("shell text\n.*restored, status 0"), Not(HasSubstr("function")));
}

TEST_F(Top, ShowsHostileNamesAsText) {
  start({directory_.write("odd.folded",
                          "a\x1b[2J\x1b]2\x07"
                          "b 5\nbad\xff"
                          "c\xc2\x9b"
                          "d 4\n购物车 3\n%s%n</script> 2\n" +
                              std::string(300, 'w') + " 1\n")});
  screen_with(
      "a_\\[2J_]2_b\n[^\n]*bad\xef\xbf\xbd"
      "c_d\n[^\n]*购物车\n[^\n]*%s%n</script>\n[^\n]*www\n\n");
}

TEST_F(Top, ShowsQuestionMarksWhereTheLocaleHasNoSuchCharacter) {
  start({directory_.write("odd.folded", "a购b 3\n")}, "C");
  screen_with("native +a\\?+b\n");
}

TEST_F(Top, WatchesAProcessPausesAndSaves) {
  REQUIRE_BPF();
  const Child workload = start_ready(native_workload("spin"));
  start({"-p", workload.pid_text()});
  screen_with("live.*NAME\n[^\n]*native +leaf\n");
  press({"c", "Enter", "Enter", "Enter"});
  screen_with("Callers of leaf in [^\n]* > native_workload \\(" + workload.pid_text() +
              "\\)\n.*100.0%[^\n]*middle\n");

  press({"Space"});
  const std::string paused = screen_with("paused.*q.uit");
  workload.wait_for_cpu(1200 * kMillisecond);
  EXPECT_EQ(screen(), paused);
  press({"Space", "s"});
  screen_with("live.*Saved jvmbpf-top-1.data");
  const std::string saved = directory_ / "jvmbpf-top-1.data";
  EXPECT_GT(stacks_of(saved).with_chain({"main", "run_spin", "middle", "leaf"}).total(), 20);
  EXPECT_EQ(run_jvmbpf({"report", "-f", "folded", saved}).err, "");

  workload.signal(SIGKILL);
  screen_with("ended");
  press({"C-c"});
  screen_with("restored, status 0");
}

TEST_F(Top, ReshapesTheStacksOfEachUpdate) {
  REQUIRE_BPF();
  const Child workload = start_ready(native_workload("spin"));
  start({"-p", workload.pid_text(), "--focus", "^run_spin$", "--hide", "^leaf$"});
  const std::string shown =
      screen_with("samples in (the last )?([2-9]|10)\\.[^\n]*\n.*NAME\n[^\n]*native +middle\n");
  EXPECT_THAT(shown, testing::AllOf(HasSubstr("run_spin"), Not(HasSubstr("leaf")),
                                    Not(HasSubstr(" main\n"))));
}

TEST_F(Top, RunsACommandWithoutItsOutput) {
  REQUIRE_BPF();
  start(Command{"--"} + native_workload("spin", 0.3));
  screen_with("ended.*leaf");
  press({"q"});
  EXPECT_THAT(screen_with("restored, status 0"), Not(HasSubstr("ready")));
}

TEST_F(Top, LeavesAnErrorOnTheRestoredScreen) {
  start({"-p", "no-such-program"});
  screen_with("jvmbpf: no process is called no-such-program.*restored, status 1");
}

TEST_F(Top, NeedsATerminal) {
  const Outcome outcome = run_jvmbpf({"top", directory_.write("shop.folded", kShopStacks)});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("top needs a terminal"));
}

}  // namespace
}  // namespace jvmbpf::test
