// The agent under the real recorder. java_test.cpp has the profiles that every mode must give.
#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/file.h"
#include "jvm-agent/channel.h"
#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "tests/support/agent_view.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

// Has the agent from the start, so that JDK 21 and later use it in `auto` and print nothing.
Child start_with_agent(const Jdk& jdk, const std::string& workloads, const TempDir& directory,
                       const Command& flags = {}) {
  std::string path = run_jvmbpf({"agent", "--dir", directory.path()}).out;
  path.resize(path.find('\n'));
  return start_ready(java_workload(jdk, workloads, flags + Command{"-agentpath:" + path}));
}

// Only the part of a recording in which the agent answered: before that, the JVM is walked.
Stacks record_answers(const Child& jvm, Nanos cpu_time, const std::string& mode = "agct") {
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "--java", mode}};
  const Nanos before = now();
  wait_for_agent(jvm, channel::State::kOn);
  jvm.wait_for_cpu(kSecond / 4);
  const std::string from = std::to_string((now() - before) / kMillisecond) + "ms";
  jvm.wait_for_cpu(cpu_time);
  recorder.stop();
  const ProcessFacts facts = recorder.facts().process(jvm.pid());
  EXPECT_EQ(facts.jvm_mode, "agct");
  EXPECT_TRUE(facts.agent);
  const Stacks all = recorder.stacks({"--by", "thread", "--from", from});
  return all.minus(all.with("[jvmbpf]"));  // The time that answering takes, which the CPU decides.
}

void expect_unharmed(Child& jvm) {
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out + outcome.err, "ready\n");
}

class AgentOnJdk : public LiveTestWith<Jdk> {};

TEST_P(AgentOnJdk, AuditsAgreeWithTheWalk) {
  const TempDir directory;
  Command flags;  // From JDK 24 on, the workload's own JNI library causes a warning.
  if (GetParam().major >= 24) flags.emplace_back("--enable-native-access=ALL-UNNAMED");
  Child jvm =
      start_with_agent(GetParam(), "dispatch,arraycopy,jni,callback,javac", directory, flags);
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999"}};
  jvm.wait_for_cpu(3 * kSecond);
  expect_audits_agree(wait_for_audits(jvm, recorder));
  recorder.stop();
  const ProcessFacts facts = recorder.facts().process(jvm.pid());
  EXPECT_EQ(facts.jvm_mode, "auto");
  EXPECT_TRUE(facts.agent);
  expect_unharmed(jvm);
}

TEST_P(AgentOnJdk, AnswersAreWholeInStubsAndUnderSystemCalls) {
  const TempDir directory;
  // G1's copy barrier is C++, which AsyncGetCallTrace can't leave without frame pointers.
  Child jvm =
      start_with_agent(GetParam(), "dispatch,arraycopy,socket", directory, {"-XX:+UseSerialGC"});
  const Stacks all = record_answers(jvm, 3 * kSecond);
  for (const auto& [thread, step] : {std::pair{"dispatch", "workloads.Dispatch.step"},
                                     {"arraycopy", "workloads.ArrayCopy.step"},
                                     {"socket", "workloads.SocketRead.step"}}) {
    const Stacks its = all.rooted_at(thread);
    EXPECT_SHARE(its.complete().with_in_order({"start_thread", "java.lang.Thread.run", step}), its,
                 95);
  }
  const Stacks in_tcp = all.with("tcp_recvmsg");
  EXPECT_SHARE(
      in_tcp.with_in_order({"workloads.SocketRead.receive", "Java_*ead0", "do_syscall_64"}), in_tcp,
      95);
  expect_unharmed(jvm);
}

ON_EVERY_JDK_IN_A_FULL_RUN(AgentOnJdk, 8);

class AttachedAgent : public LiveTest {
 protected:
  static Command workload(const std::string& name, Command flags = {}) {
    if (default_jdk().major >= 21) flags.emplace_back("-XX:+EnableDynamicAgentLoading");
    return java_workload(default_jdk(), name, flags);
  }
};

TEST_F(AttachedAgent, AnswersGiveTheRightShares) {
  Child jvm = start_ready(workload("split"));
  const Stacks all = record_answers(jvm, 2 * kSecond).rooted_at("split");
  EXPECT_NEAR(percent(all.with("workloads.Split.seventy"), all), 70, 4) << all;
  EXPECT_NEAR(percent(all.with("workloads.Split.twenty"), all), 20, 4) << all;
  EXPECT_NEAR(percent(all.with("workloads.Split.ten"), all), 10, 4) << all;
  expect_unharmed(jvm);
}

TEST_F(AttachedAgent, AnswersGoUnderNativeFramesAndInterruptNoSystemCall) {
  Child jvm = start_ready(workload("inflate,blocking"));
  const Stacks all = record_answers(jvm, kSecond);
  EXPECT_THAT(finish(jvm).out, ::testing::EndsWith(" eintr=0 short=0\n"));
  const Stacks inflating = all.rooted_at("inflate");
  EXPECT_SHARE(inflating.with_in_order({"java.util.zip.Inflater.inflate", "inflate"}), inflating,
               85);
  const Stacks in_kernel = all.rooted_at("blocking").with("do_syscall_64");
  EXPECT_SHARE(in_kernel.with("workloads.Blocking.step"), in_kernel, 90);
}

TEST_F(AttachedAgent, IsOffAfterTheRecorderIsKilledAndServesTheNext) {
  Child jvm = start_ready(workload("split"));
  Recorder killed{{"-p", jvm.pid_text(), "-F", "999", "--java", "agct"}};
  wait_for_agent(jvm, channel::State::kOn);
  jvm.wait_for_cpu(2 * kSecond);
  killed.child().signal(SIGKILL);
  EXPECT_GE(killed.stacks().with_chain(kSplitChain).total(), 800);

  wait_for_agent(jvm, channel::State::kOff);
  const ChannelView off = view_channel(jvm.pid());
  EXPECT_LE(off.resident_bytes, channel::kRingOffset);
  jvm.signal(SIGURG);
  jvm.wait_for_cpu(kSecond / 10);
  EXPECT_EQ(view_channel(jvm.pid()).bytes_published, off.bytes_published);

  const Stacks again = record_answers(jvm, kSecond / 2).rooted_at("split");
  EXPECT_SHARE(again.complete().with_chain(kSplitChain), again, 95);
  expect_unharmed(jvm);
}

TEST_F(AttachedAgent, ASecondRecorderWalksFromOutsideAndSaysWhy) {
  Child jvm = start_ready(workload("split"));
  Recorder first{{"-p", jvm.pid_text(), "--java", "agct"}};
  wait_for_agent(jvm, channel::State::kOn);
  const Recorder second = record_cpu_time(jvm, kSecond / 2, {"-F", "999", "--java", "agct"});
  EXPECT_FALSE(second.facts().process(jvm.pid()).agent);
  EXPECT_THAT(second.facts().json, ::testing::HasSubstr("serving another recorder"));
  const Stacks thread = second.stacks({"--by", "thread"}).rooted_at("split");
  EXPECT_SHARE(thread.with_chain(kSplitChain), thread, 95);
  first.stop();
  EXPECT_TRUE(first.facts().process(jvm.pid()).agent);
  expect_unharmed(jvm);
}

TEST_F(AttachedAgent, JvmsThatAreHardToAttachToPrintNothing) {
  for (const auto& [flag, gets_agent] :
       {std::pair{"-Xss1m", true}, {"-Xrs", true}, {"-XX:+DisableAttachMechanism", false}}) {
    SCOPED_TRACE(flag);
    Recorder recorder{Command{"--java", "agct", "--"} + workload("split", {flag}) +
                      Command{gets_agent ? "120" : "1.5"}};
    if (gets_agent) {
      recorder.wait_for_agent();
      recorder.child().send_line("stop");
    }
    EXPECT_EQ(recorder.wait().out, "ready\n");
    const RecordingFacts facts = recorder.facts();
    EXPECT_EQ(std::ranges::any_of(facts.processes, &ProcessFacts::agent), gets_agent) << facts.json;
  }
}

// Where the JVM's code can't be read, an inlined method's time stays with its caller.
const Command kSplitNotInlined = {"-XX:CompileCommand=quiet",
                                  "-XX:CompileCommand=dontinline,workloads.Split::*"};

// A JVM whose own tables misdescribe it: `edit` is C that changes each `entry`.
Command with_edited_tables(const TempDir& directory, const std::string& edit) {
  const std::string source = directory.write("edit.c", R"(
    #include <string.h>
    struct entry { const char *type, *field, *field_type; int is_static; long offset; void* at; };
    extern struct entry* gHotSpotVMStructs;
    int Agent_OnLoad(void* vm, char* options, void* unused) {
      for (struct entry* entry = gHotSpotVMStructs; entry->type; ++entry) { )" +
                                                           edit + R"( }
      return 0;
    })");
  output_of({"cc", "-shared", "-fPIC", source, "-o", directory / "edit.so"});
  return {"-agentpath:" + directory / "edit.so"};
}

TEST_F(AttachedAgent, AnUnknownLayoutFallsBackToIt) {
  const TempDir directory;
  Child jvm = start_ready(
      workload("dispatch,socket",
               with_edited_tables(
                   directory, R"(if (!strcmp(entry->field, "_frame_size")) entry->field = "";)")));
  const Stacks all = record_answers(jvm, kSecond, "auto");
  const Stacks dispatching = all.rooted_at("dispatch");
  EXPECT_SHARE(dispatching.complete().with("workloads.Dispatch.step"), dispatching, 95);
  const Stacks in_tcp = all.with("tcp_recvmsg");
  EXPECT_SHARE(in_tcp.complete().with_in_order({"workloads.SocketRead.receive", "Java_*ead0"}),
               in_tcp, 95);
  expect_unharmed(jvm);
}

TEST_F(AttachedAgent, AWrongWalkIsCaughtByTheAudit) {
  const TempDir directory;
  const Command flags = with_edited_tables(
      directory, R"(if (!strcmp(entry->field, "_name_index")) entry->offset += 2;)");
  Child jvm = start_with_agent(default_jdk(), "split", directory, flags + kSplitNotInlined);
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "199"}};
  jvm.wait_for_cpu(kSecond);
  jvm.wait_for(
      [&] {
        jvm.wait_for_cpu(kSecond / 2);
        return recorder.facts().process(jvm.pid()).jvm_mode == "agct";
      },
      "the switch");
  jvm.wait_for_cpu(2 * kSecond);
  recorder.stop();
  const ProcessFacts facts = recorder.facts().process(jvm.pid());
  EXPECT_GE(facts.audited, 100);
  EXPECT_EQ(facts.agreed, 0);
  const Stacks late = recorder.stacks({"--by", "thread", "--from", "-1.7"}).rooted_at("split");
  EXPECT_SHARE(late.complete().with_chain(kSplitChain), late, 95);
  expect_unharmed(jvm);
}

TEST_F(AttachedAgent, CrossesPidAndMountNamespacesToAnotherUser) {
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  Child box = start_ready(boxed(
      {"--cap-add", "ALL"}, Command{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"} +
                                java_workload(default_jdk(), "split", {}, kBoxedWorkloads)));
  const std::string pid = std::to_string(
      std::stoi(must(read_file(proc_path(box.pid(), "task/" + box.pid_text() + "/children")))));
  Recorder recorder{{"-p", pid, "-F", "999", "--java", "agct"}};
  const std::string from = recorder.wait_for_agent();
  Stacks late;
  box.wait_for(
      [&] {
        ::usleep(100'000);
        late = recorder.stacks({"--by", "thread", "--from", from}).rooted_at("split");
        return late.total() >= 300;
      },
      "samples");
  recorder.stop();
  EXPECT_SHARE(late.complete().with_chain(kSplitChain), late, 95);
  EXPECT_EQ(output_of({"ls", "-A", "/proc/" + pid + "/root/tmp"}),
            ".java_pid1\nhsperfdata_nobody\n");
}

}  // namespace
}  // namespace jvmbpf::test
