// The agent and attaching, against real JVMs. The tests send the signals that BPF would.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/stitch/agent_namer.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "tests/support/workloads.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"
#include "userspace/runtimes/hotspot/attach/library.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

void await_link(AgentLink& link) {
  wait_until(
      [&] {
        link.poll();
        return link.feed() != nullptr || link.failure();
      },
      "the agent");
}

std::string attach_outcome(Pid pid, AgentOptions options = {}) {
  AgentLink link{pid, options};
  await_link(link);
  if (link.failure()) return link.failure()->text();
  return link.answers_signals() ? "on" : "no answers";
}

std::vector<std::uint32_t> threads_named(Pid pid, const std::string& name) {
  std::vector<std::uint32_t> tids;
  for (const auto& task : std::filesystem::directory_iterator{proc_path(pid, "task")}) {
    const auto comm = read_file(task.path() / "comm");
    if (comm && *comm == name + "\n") tids.push_back(std::stoul(task.path().filename()));
  }
  return tids;
}

// Folded Java stacks of `count` signals to the thread of that name.
std::map<std::string, int> ask_agent(const Child& jvm, AgentLink& link, const std::string& thread,
                                     int count) {
  FrameTable frames;
  AgentNamer namer{*link.feed(), frames};
  const std::uint32_t tid = threads_named(jvm.pid(), thread).at(0);
  std::map<std::string, int> stacks;
  while (count > 0) {
    const Nanos asked = now();
    ::syscall(SYS_tgkill, raw(jvm.pid()), tid, SIGURG);
    const AgentAnswer* answer = nullptr;
    while (answer == nullptr && now() - asked < kPatience && jvm.running()) {
      std::this_thread::sleep_for(std::chrono::microseconds{300});
      link.poll();
      answer = link.feed()->answers.next_answer(tid, asked);
    }
    if (answer == nullptr) throw std::runtime_error{"no answer: " + jvm.out()};
    const NamedStack stack = namer.java_frames(*answer);
    std::string folded{stack.cut};
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
      folded += fmt::format(";{}", frames[*frame].name);
    }
    link.feed()->answers.forget_before(asked);
    if (folded.find(".Semaphore.") != std::string::npos) continue;  // Waiting for its turn.
    ++stacks[folded];
    --count;
  }
  return stacks;
}

int count_with(const std::map<std::string, int>& stacks, const std::string& step) {
  int count = 0;
  for (const auto& [stack, samples] : stacks) {
    const bool whole = stack.starts_with(";java.lang.Thread.run;");
    if (whole && stack.find(";workloads.Runner.run;" + step) != std::string::npos) count += samples;
  }
  return count;
}

void expect_quiet_exit(Child& jvm) {
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "ready\n");
  EXPECT_THAT(outcome.err, ::testing::AnyOf("", StartsWith("Picked up")));
}

// JDK 21 and later warn of any agent that is loaded into them without this.
Command quiet_loading(const Jdk& jdk) {
  return jdk.major >= 21 ? Command{"-XX:+EnableDynamicAgentLoading"} : Command{};
}

class LiveAgent : public JdkTest {};

TEST_P(LiveAgent, AnswersInStubsAndHalfBuiltFrames) {
  for (const auto& [workload, step] : {std::pair{"dispatch", "workloads.Dispatch.step"},
                                       std::pair{"arraycopy", "workloads.ArrayCopy.step"}}) {
    // G1's copy barrier is C++, which AsyncGetCallTrace can't leave without frame pointers.
    const Command flags = quiet_loading(GetParam()) + Command{"-XX:+UseSerialGC"};
    auto jvm = start_ready(java_workload(GetParam(), workload, flags));
    AgentLink link{jvm.pid(), {}};
    await_link(link);
    ASSERT_TRUE(link.answers_signals()) << link.failure().value_or(Error{""}).text();
    const auto stacks = ask_agent(jvm, link, workload, 1000);
    EXPECT_GE(count_with(stacks, step), 950) << ::testing::PrintToString(stacks);
    expect_quiet_exit(jvm);
  }
}

TEST_P(LiveAgent, PublishesCompiledCodeWithItsCompileId) {
  const Command flags = quiet_loading(GetParam()) + Command{"-XX:+PrintCompilation", "-Xbatch"};
  auto jvm = start_ready(java_workload(GetParam(), "split", flags));
  AgentLink link{jvm.pid(), {}};
  await_link(link);
  ASSERT_TRUE(link.answers_signals());
  FrameTable frames;
  const std::uint32_t tid = threads_named(jvm.pid(), "split").at(0);
  const JitCode* code = nullptr;
  jvm.wait_for(
      [&] {
        link.poll();
        const AgentAnswer* answer = link.feed()->answers.next_answer(tid, 0);
        if (answer != nullptr) code = link.feed()->code.find(VirtAddr{answer->header.ip}, now());
        link.feed()->answers.forget_before(now());
        ::syscall(SYS_tgkill, raw(jvm.pid()), tid, SIGURG);
        return code != nullptr && code->method != 0;
      },
      "a signal in compiled code");
  const std::string_view name =
      frames[link.feed()->methods.name({code->method, 0}, FrameKind::kC2, frames)].name;
  const std::string logged =
      fmt::format("\n *[0-9]+ +{} [^\n]*::{} ", code->compile_id, name.substr(name.rfind('.') + 1));
  EXPECT_THAT(finish(jvm).out, ::testing::ContainsRegex(logged));
}

TEST_P(LiveAgent, LeavesAStartingJvmQuiet) {
  Command flags = quiet_loading(GetParam());
  if (GetParam().major > 8) flags.emplace_back("-Xcheck:jni");  // 8 warns of its own launcher.
  Child jvm{java_workload(GetParam(), "split", flags)};
  const auto has_libjvm = [&] {
    return must(read_file(proc_path(jvm.pid(), "maps"))).find("libjvm.so") != std::string::npos;
  };
  jvm.wait_for(has_libjvm, "libjvm.so");
  EXPECT_EQ(attach_outcome(jvm.pid()), "on");
  jvm.wait_for_output("ready");
  expect_quiet_exit(jvm);
}

TEST_P(LiveAgent, ServesFromAgentpathWithoutAttachingAndLoadsOnce) {
  const TempDir dir;
  const Command flags{"-agentpath:" + must(install_agent(dir.path() + "/a")),
                      "-agentpath:" + must(install_agent(dir.path() + "/b")),
                      "-XX:+DisableAttachMechanism"};
  auto jvm = start_ready(java_workload(GetParam(), "split", flags));
  AgentLink link{jvm.pid(), {.may_load = false}};
  await_link(link);
  ASSERT_TRUE(link.answers_signals());
  const auto stacks = ask_agent(jvm, link, "split", 200);
  EXPECT_GE(count_with(stacks, "workloads.Split.step"), 180) << ::testing::PrintToString(stacks);
  EXPECT_EQ(threads_named(jvm.pid(), channel::kName).size(), 1U);
  expect_quiet_exit(jvm);
}

ON_EVERY_JDK(LiveAgent, 8);

Child start_split(const Command& flags = {}, const Command& wrapper = {}) {
  return start_ready(wrapper +
                     java_workload(default_jdk(), "split", quiet_loading(default_jdk()) + flags));
}

// An answer is 12 KB here, so the ring goes round three times. While it is that busy, it keeps
// its pages.
TEST(AgentRing, GivesBackWhatHasBeenRead) {
  auto jvm = start_ready(java_workload(default_jdk(), "recursion"));
  AgentLink link{jvm.pid(), {}};
  await_link(link);
  ASSERT_TRUE(link.answers_signals());
  EXPECT_GE(count_with(ask_agent(jvm, link, "recursion", 600), "workloads.Recursion.step"), 540);
  ASSERT_GT(link.control()->head, 2 * channel::kRingSize);
  const std::uint32_t tid = threads_named(jvm.pid(), "recursion").at(0);
  jvm.wait_for(
      [&] {
        ::syscall(SYS_tgkill, raw(jvm.pid()), tid, SIGURG);
        std::this_thread::sleep_for(std::chrono::milliseconds{5});
        link.poll();
        const std::string mappings = must(read_file(proc_path(jvm.pid(), "smaps")));
        return number_after(mappings.substr(mappings.find(channel::kPathPrefix)), "Rss:").value() <
               512;
      },
      "the ring's pages to go");
}

TEST(Attach, ServesOneRecorderAtATimeAndThenTheNext) {
  auto jvm = start_split();
  EXPECT_EQ(attach_outcome(jvm.pid(), {.may_load = false}), "it has no agent");
  {
    AgentLink first{jvm.pid(), {}};
    await_link(first);
    EXPECT_EQ(attach_outcome(jvm.pid()), "its agent is serving another recorder");
    EXPECT_GE(count_with(ask_agent(jvm, first, "split", 20), "workloads.Split.step"), 15);
  }
  for (int round = 0; round < 3; ++round) {
    AgentLink next{jvm.pid(), {}};
    await_link(next);
    ASSERT_TRUE(next.answers_signals());
    EXPECT_GE(count_with(ask_agent(jvm, next, "split", 20), "workloads.Split.step"), 15);
  }
  const std::string maps = must(read_file(proc_path(jvm.pid(), "maps")));
  EXPECT_THAT(maps, ::testing::ContainsRegex("/tmp/.jvmbpf-agent-[-0-9a-f]*.so .deleted."));
  EXPECT_FALSE(std::filesystem::exists("/tmp/.attach_pid" + jvm.pid_text()));
  expect_quiet_exit(jvm);
}

TEST(Attach, AnEarlierSignalHandlerStillGetsItsSignals) {
  const TempDir dir;
  const std::string source = dir.write("urgent.c", R"(
    #include <signal.h>
    #include <unistd.h>
    static void on_urgent(int signal) { write(1, "urgent\n", 7); }
    __attribute__((constructor)) static void install(void) { signal(SIGURG, on_urgent); })");
  output_of({"cc", "-shared", "-fPIC", source, "-o", dir / "urgent.so"});
  auto jvm = start_split({}, {"env", "LD_PRELOAD=" + dir / "urgent.so"});
  {
    AgentLink link{jvm.pid(), {}};
    await_link(link);
    EXPECT_TRUE(link.shares_signal());
    EXPECT_EQ(ask_agent(jvm, link, "split", 1).size(), 1U);
    jvm.wait_for_output("urgent\n");
  }
  jvm.signal(SIGURG);
  jvm.wait_for_output("urgent\nurgent\n");
  EXPECT_EQ(finish(jvm).status, 0);
}

TEST(Attach, TwoAtOnceCauseNoThreadDump) {
  auto jvm = start_split();
  AgentLink first{jvm.pid(), {}};
  AgentLink second{jvm.pid(), {}};
  await_link(first);
  await_link(second);
  EXPECT_NE(first.answers_signals(), second.answers_signals());
  expect_quiet_exit(jvm);
}

TEST(Attach, UsesTheSocketOfAJvmWithoutSignalHandlers) {
  auto jvm = start_split({"-Xrs"});
  EXPECT_EQ(attach_outcome(jvm.pid()), "on");
  expect_quiet_exit(jvm);
}

TEST(Attach, RespectsDisableAttachMechanismWhereverItIsSet) {
  const std::string flag = "-XX:+DisableAttachMechanism";
  const TempDir dir;
  std::ofstream{dir.path() + "/options"} << flag << "\r\n";
  std::ofstream{dir.path() + "/flags"} << "+DisableAttachMechanism";
  std::ofstream{dir.path() + "/argument file"} << "-XX:VMOptionsFile=" << dir.path() << "/options";
  const std::vector<std::pair<Command, Command>> ways{
      {{flag}, {}},
      {{"@argument file"}, {"env", "-C", dir.path()}},
      {{"-XX:Flags=" + dir.path() + "/flags"}, {}},
      {{}, {"env", "JAVA_TOOL_OPTIONS=-Xss1m " + flag}},
      {{}, {"env", "JDK_JAVA_OPTIONS=@" + dir.path() + "/options"}},
      {{}, {"env", "_JAVA_OPTIONS=" + flag}}};
  for (const auto& [flags, wrapper] : ways) {
    auto jvm = start_split(flags, wrapper);
    EXPECT_THAT(attach_outcome(jvm.pid()), HasSubstr("it runs with " + flag));
    EXPECT_EQ(finish(jvm).out, "ready\n");
  }
}

TEST(Attach, NeedsTheRealFlagOnceAnOptionsFileIsGone) {
  const TempDir dir;
  std::ofstream{dir.path() + "/options"} << "-Xss1m";
  auto jvm = start_split({"@" + dir.path() + "/options"});
  std::filesystem::remove(dir.path() + "/options");
  EXPECT_THAT(attach_outcome(jvm.pid()), HasSubstr("cannot tell whether it allows attaching"));
  EXPECT_EQ(attach_outcome(jvm.pid(), {.attach_disabled = false}), "on");
  expect_quiet_exit(jvm);
}

TEST(Attach, SignalsNoOtherProgram) {
  const auto program = start_ready(native_workload("spin"));
  EXPECT_EQ(attach_outcome(program.pid()), "it is not a HotSpot JVM");
  EXPECT_TRUE(program.running());
}

TEST(Attach, GivesUpOnAStoppedJvmWithoutATrace) {
  auto jvm = start_split();
  jvm.signal(SIGSTOP);
  {
    AgentLink link{jvm.pid(), {}};
    std::this_thread::sleep_for(std::chrono::milliseconds{300});
    link.poll();
    EXPECT_EQ(link.feed(), nullptr);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds{300});
  jvm.signal(SIGCONT);
  EXPECT_FALSE(has_agent(jvm.pid()));
  expect_quiet_exit(jvm);
}

// Runs the rest of the command line after `mounts`, in a mount namespace of its own.
Command with_mounts(const std::string& mounts) {
  return {"unshare", "--mount", "sh", "-c", mounts + " && exec \"$@\"", "sh"};
}

// The checkout may be in /tmp, so the workloads move first.
Child start_with_own_tmp(const std::string& options, const Command& flags = {}) {
  const std::string mounts =
      "mount --bind '" + workloads_dir() + "' /mnt && mount -t tmpfs -o " + options + " none /tmp";
  return start_ready(with_mounts(mounts) + java_workload(default_jdk(), "split",
                                                         quiet_loading(default_jdk()) + flags,
                                                         "/mnt"));
}

TEST(Attach, FindsAPlaceOutsideANoexecTmp) {
  REQUIRE_ROOT();
  auto jvm = start_with_own_tmp("noexec");
  EXPECT_EQ(attach_outcome(jvm.pid()), "on");
  EXPECT_THAT(must(read_file(proc_path(jvm.pid(), "maps"))), HasSubstr(" /var/tmp/.jvmbpf-agent-"));
  expect_quiet_exit(jvm);
}

TEST(Attach, NamesAReadOnlyTmpAsTheCause) {
  REQUIRE_ROOT();
  auto jvm = start_with_own_tmp("ro", {"-XX:-UsePerfData"});
  EXPECT_THAT(attach_outcome(jvm.pid()), HasSubstr("its /tmp is read-only"));
  expect_quiet_exit(jvm);
}

TEST(Attach, CrossesAUserNamespaceAndLeavesItsTmpClean) {
  REQUIRE_ROOT();
  const TempDir dir;
  std::filesystem::permissions(dir.path(), std::filesystem::perms::all);
  std::filesystem::copy(workloads_dir(), dir.path(), std::filesystem::copy_options::recursive);
  // The working directory stays in reach when the new /tmp hides its path.
  const Command as_nobody{"env",
                          "-C",
                          dir.path(),
                          "setpriv",
                          "--reuid=65534",
                          "--regid=65534",
                          "--clear-groups",
                          "unshare",
                          "--map-root-user"};
  const Command flags = quiet_loading(default_jdk()) + Command{"-XX:-UsePerfData"};
  auto jvm = start_ready(as_nobody +
                         with_mounts("mount --bind . /mnt && mount -t tmpfs none /tmp && cd /") +
                         java_workload(default_jdk(), "split", flags, "/mnt"));
  EXPECT_EQ(attach_outcome(jvm.pid()), "on");
  EXPECT_EQ(output_of({"ls", "-A", proc_path(jvm.pid(), "root/tmp")}),
            ".java_pid" + jvm.pid_text() + "\n");
  expect_quiet_exit(jvm);
}

TEST(AgentLibrary, ImportsNoVersionedSymbolAndLoadsUnderMusl) {
  const TempDir dir;
  const std::string library = must(install_agent(dir.path()));
  const std::string listing = output_of({"readelf", "-W", "-d", "--dyn-syms", library});
  EXPECT_THAT(listing, HasSubstr("Agent_OnAttach"));
  for (const char* unwanted : {"NEEDED", "@", " TLS ", "__cxa", "_Z"}) {
    EXPECT_THAT(listing, Not(HasSubstr(unwanted)));
  }
  SKIP_UNLESS(on_path("musl-gcc"), "musl-gcc is not installed");
  std::ofstream{dir.path() + "/load.c"}
      << "#include <dlfcn.h>\n#include <stdio.h>\n"
         "int main(int n, char** v) { puts(dlopen(v[1], RTLD_NOW) ? \"loaded\" : dlerror()); }\n";
  output_of({"musl-gcc", dir.path() + "/load.c", "-o", dir.path() + "/load"});
  EXPECT_EQ(output_of({dir.path() + "/load", library}), "loaded\n");
}

}  // namespace
}  // namespace jvmbpf::test
