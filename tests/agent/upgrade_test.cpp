// A JVM that holds the agent of an older release. That release is the program that JVMBPF_OLDER
// names, as tools/upgrade has it, or else today's with another build id in its agent.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "tests/api/own_jvm.h"
#include "tests/e2e/full_run.h"
#include "tests/hazards/linked_agent.h"
#include "tests/support/agent_view.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;

std::string program_with_another_agent() {
  const std::string library{agent_library()};
  // A build id follows its note's type and owner.
  const std::string_view note{"\3\0\0\0GNU\0", 8};
  std::string other = library;
  other.at(library.find(note) + note.size()) ^= 1;
  return absl::StrReplaceAll(must(read_file(jvmbpf_program(), 1 << 30)), {{library, other}});
}

// Both releases and the workloads, where any user can use them.
class TwoReleases {
 public:
  TwoReleases() {
    const char* given = std::getenv("JVMBPF_OLDER");
    const std::string older_program =
        given != nullptr ? given : folder_.write("retagged", program_with_another_agent());
    if (given == nullptr) ::chmod(older_program.c_str(), 0755);
    output_of({older_program, "agent", "--dir", older()});
    output_of({jvmbpf_program(), "agent", "--dir", newer()});
    output_of({"cp", "-r", workloads_dir() + "/classes", folder_.path()});
    output_of({"chmod", "-R", "a+rX,a+w", folder_.path()});
  }

  [[nodiscard]] std::string older() const { return folder_ / "older"; }
  [[nodiscard]] std::string newer() const { return folder_ / "newer"; }

  [[nodiscard]] Child start_jvm(const Jdk& jdk, Command flags = {},
                                const Command& wrapper = {}) const {
    if (jdk.major >= 21) flags.emplace_back("-XX:+EnableDynamicAgentLoading");
    flags = flags + Command{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"};
    return start_ready(unprivileged(wrapper +
                                    java_main(jdk, "workloads.Everything", flags, folder_.path()) +
                                    Command{older() + "/jvmbpf.jar"}));
  }

 private:
  TempDir folder_;
};

// A run of `record` by the release in that folder.
class ReleaseRecording {
 public:
  ReleaseRecording(const std::string& release, const Child& jvm, const Command& options,
                   const Command& wrapper = {})
      : file_(release + "/" + std::to_string(++runs) + ".data"),
        child_(wrapper + Command{release + "/jvmbpf", "record", "-p", jvm.pid_text(), "-o", file_} +
               options) {}

  [[nodiscard]] std::int64_t weight(const Command& view, const std::string& method) const {
    const Outcome report = run_jvmbpf(Command{"report", "-f", "folded", file_} + view);
    return report.status != 0
               ? 0
               : Stacks::parse(report.out).with("workloads.Everything." + method).total();
  }
  void await(const Command& view, const std::string& method) const {
    child_.wait_for([&] { return ::usleep(50'000), weight(view, method) > 0; },
                    view.back() + " under " + method);
  }
  void await_spans() const {
    for (const char* span : {"early", "late"}) await({"-e", "cpu", "--during", span}, "spin");
  }
  RecordingFacts stop() {
    child_.signal(SIGINT);
    const Outcome outcome = child_.wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    return facts_of(file_);
  }

 private:
  static inline int runs = 0;
  std::string file_;
  Child child_;
};

// Older releases' first.
std::vector<channel::State> states_of_agents(const Child& jvm) {
  std::vector<channel::State> older;
  std::vector<channel::State> own;
  for (const auto& fd : std::filesystem::directory_iterator{proc_path(jvm.pid(), "fd")}) {
    std::error_code closed;
    const std::string name = std::filesystem::read_symlink(fd, closed);
    if (!name.starts_with(channel::kPathPrefix)) continue;
    channel::State state{};
    const Fd file = must(open_read_only(fd.path()));
    EXPECT_GT(::pread(file.get(), &state, sizeof(state), offsetof(channel::Control, state)), 0);
    (name.find(tagged_name(channel::kName)) != std::string::npos ? own : older).push_back(state);
  }
  older.insert(older.end(), own.begin(), own.end());
  return older;
}

void expect_every_event(const std::string& release, const Child& jvm, const Jdk& jdk,
                        const std::vector<channel::State>& states) {
  SCOPED_TRACE(release);
  const std::string probe = "java:workloads.Everything.spin";
  Command options{"--java", "agct", "--allow-deopt"};
  for (const char* event :
       {"cpu", "alloc", "live", "lock", "exceptions", "malloc", probe.c_str()}) {
    options = options + Command{"-e", event};
  }
  ReleaseRecording with_root{release, jvm, options};
  with_root.await({"-e", probe}, "spin");
  // On JDK 8, 0.1.0's samples can fall in step with the loop, and never show this site.
  if (jdk.major > 8 || states.size() > 1) with_root.await({"-e", "alloc"}, "keep");
  with_root.await({"-e", "lock"}, "awaitMonitor");
  with_root.await({"-e", "lock"}, "awaitLock");
  with_root.await({"-e", "exceptions"}, "fail");
  with_root.await({"-e", "malloc"}, "allocateNative");
  with_root.await_spans();
  jvm.wait_for_cpu(kSecond / 2);  // Some collections, for `live`.
  EXPECT_EQ(states_of_agents(jvm), states);
  const RecordingFacts facts = with_root.stop();
  EXPECT_EQ(facts.process(jvm.pid()).jvm_mode, "agct") << facts.json;
  EXPECT_THAT(facts.json, testing::Not(HasSubstr("SIGURG")));
  EXPECT_EQ(with_root.weight({"-e", "live"}, "keep") > 0, jdk.major > 8) << facts.json;

  ReleaseRecording without_root{release, jvm, {"-F", "250"}, unprivileged({})};
  without_root.await_spans();
  EXPECT_EQ(states_of_agents(jvm), states);
  without_root.stop();
}

void await_audits(const Child& jvm) {
  Recorder recorder{{"-p", jvm.pid_text(), "--spans"}};
  recorder.wait_for_agent();
  jvm.wait_for([&] { return recorder.facts().process(jvm.pid()).agreed > 0; }, "audits");
  recorder.stop();
}

class Upgrade : public JdkTest {};
ON_ONE_JDK_BUT_IN_A_FULL_RUN(Upgrade, 8);

TEST_P(Upgrade, TheOlderAgentStaysOffAndEveryEventWorksBesideIt) {
  using enum channel::State;
  REQUIRE_BPF();
  const TwoReleases releases;
  Child jvm = releases.start_jvm(GetParam());
  expect_every_event(releases.older(), jvm, GetParam(), {kOn});
  EXPECT_FALSE(has_agent(jvm.pid()));
  expect_every_event(releases.newer(), jvm, GetParam(), {kOff, kOn});
  await_audits(jvm);
  expect_silent_exit(jvm);
}

TEST_P(Upgrade, AnOlderAgentFromAgentpathIsNoDifferent) {
  using enum channel::State;
  REQUIRE_BPF();
  const TwoReleases releases;
  Child jvm =
      releases.start_jvm(GetParam(), {"-agentpath:" + releases.older() + "/libjvmbpf-agent.so"});
  expect_every_event(releases.newer(), jvm, GetParam(), {kOff, kOn});
  expect_silent_exit(jvm);
}

TEST(UpgradeInUse, TheOlderReleaseKeepsItsAgentUntilItsRecordingEnds) {
  REQUIRE_BPF();
  const TwoReleases releases;
  Child jvm = releases.start_jvm(default_jdk());
  for (int turn = 0; turn < 2; ++turn) {
    ReleaseRecording older{releases.older(), jvm, {"-e", "lock", "--java", "agct"}};
    older.await({"-e", "lock"}, "awaitLock");
    {
      AgentLink declined{jvm.pid(), {}};
      EXPECT_EQ(await_agent(declined), "another release of jvmbpf is using its agent");
    }
    EXPECT_THAT(older.stop().json, testing::Not(HasSubstr("SIGURG")));
    AgentLink next{jvm.pid(), {}};
    EXPECT_EQ(await_agent(next), "on");
    EXPECT_TRUE(next.answers_signals());
    EXPECT_FALSE(next.shares_signal());
  }
  expect_silent_exit(jvm);
}

TEST(UpgradeInUse, TheProgramsSignalHandlerIsFoundBehindTheOlderAgents) {
  REQUIRE_BPF();
  const TwoReleases releases;
  const TempDir folder;
  const Command with_handler = preloading(folder, R"(
      #include <signal.h>
      #include <unistd.h>
      static void on_signal(int number) { write(1, "urgent\n", 7); }
      __attribute__((constructor)) static void install(void) { signal(SIGURG, on_signal); })");
  output_of({"chmod", "-R", "a+rX", folder.path()});
  Child jvm = releases.start_jvm(default_jdk(), {}, with_handler);
  ReleaseRecording older{releases.older(), jvm, {"-e", "cpu", "-e", "lock"}};
  older.await({"-e", "lock"}, "awaitLock");
  older.stop();
  AgentLink link{jvm.pid(), {}};
  ASSERT_EQ(await_agent(link), "on");
  EXPECT_TRUE(link.shares_signal());
  EXPECT_EQ(jvm.out(), "ready\n");
  jvm.signal(SIGURG);
  jvm.wait_for_output("urgent\n");
  expect_silent_exit(jvm);
}

}  // namespace
}  // namespace jvmbpf::test
