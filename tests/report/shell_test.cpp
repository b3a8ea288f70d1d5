// The man page and the completions, in the programs that read them.

#include <gmock/gmock.h>
#include <re2/re2.h>

#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

std::vector<std::string> all_matches(const std::string& text, const RE2& pattern) {
  std::vector<std::string> found;
  re2::StringPiece rest{text};
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) found.push_back(match);
  return found;
}

std::vector<std::string> command_names() {
  return all_matches(run_jvmbpf({"--help"}).out, R"((?m)^  ([a-z]+)  +[A-Z])");
}

TEST(ManPage, ShowsEveryCommandAndOptionWithNoWarning) {
  SKIP_UNLESS(on_path("man"), "needs man");
  const TempDir folder;
  const std::string page = folder.write("jvmbpf.1", run_jvmbpf({"man"}).out);
  const Outcome man =
      run({"env", "LC_ALL=C.UTF-8", "MANWIDTH=100", "man", "--warnings", "-l", page});
  ASSERT_EQ(man.status, 0) << man;
  EXPECT_EQ(man.err, "");
  ASSERT_GT(command_names().size(), 8);
  for (const std::string& command : command_names()) {
    EXPECT_THAT(man.out, HasSubstr("jvmbpf " + command));
    const std::string help = run_jvmbpf({command, "--help"}).out;
    EXPECT_THAT(help, HasSubstr("Examples")) << command;
    for (const std::string& option : all_matches(help, " (--[a-z-]+)")) {
      if (option == "--help") continue;
      EXPECT_THAT(man.out, HasSubstr(option));
    }
  }
}

// What bash offers for the last of `words`.
std::string bash_offers(const Command& words) {
  const std::string script = R"sh(source <("$0" completion bash)
    COMP_WORDS=(jvmbpf "$@") COMP_CWORD=$#
    spec=$(complete -p jvmbpf) function=${spec#*-F }
    "${function%% *}"
    echo -n "${COMPREPLY[*]}")sh";
  return output_of(Command{"bash", "-c", script, jvmbpf_program()} + words);
}

TEST(Completion, InBash) {
  EXPECT_EQ(bash_offers({"rep"}), "report");
  EXPECT_EQ(bash_offers({"diff", "a", "b", "--fa"}), "--fail-above");
  EXPECT_EQ(bash_offers({"report", "-f", "fo"}), "folded");
  EXPECT_EQ(bash_offers({"record", "--java", "a"}), "auto agct");
  EXPECT_EQ(bash_offers({"record", "--java", "=", "a"}), "auto agct");  // It splits --java=a.
  EXPECT_EQ(bash_offers({"record", "--java", "="}), "auto agct outside off");
  EXPECT_EQ(bash_offers({"report", "-o", ""}), "");  // So it completes a file's name.
}

TEST(Completion, InZsh) {
  SKIP_UNLESS(on_path("zsh"), "needs zsh");
  const TempDir folder;
  const std::string script = folder.write("_jvmbpf", run_jvmbpf({"completion", "zsh"}).out);
  const std::string recording = folder.write("shop.data", "");
  const std::string start = "compinit -u -d " + folder / "dump";
  const auto completed = [&](const std::string& setup, const std::string& line) {
    return output_of({"zsh", "-f", source_path("tests/report/complete.zsh"), setup, line});
  };
  const std::string sourced = start + "; source " + script;
  EXPECT_EQ(completed(sourced, "jvmbpf rep"), "jvmbpf report ");
  EXPECT_EQ(completed(sourced, "jvmbpf diff a b --fa"), "jvmbpf diff a b --fail-above=");
  EXPECT_EQ(completed(sourced, "jvmbpf record --java ou"), "jvmbpf record --java outside ");
  EXPECT_EQ(completed(sourced, "jvmbpf record --java=ou"), "jvmbpf record --java=outside ");
  EXPECT_EQ(completed(sourced, "jvmbpf info " + folder / "sh"), "jvmbpf info " + recording + " ");
  EXPECT_EQ(completed("fpath+=" + folder.path() + "; " + start, "jvmbpf report -f fo"),
            "jvmbpf report -f folded ");
}

}  // namespace
}  // namespace jvmbpf::test
