// What a JVM that was started with no flags shows, in each mode that gives Java frames.
#include "base/file.h"
#include "tests/e2e/live.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

class StockJvm : public LiveTestWith<std::string> {
 protected:
  // Until the agent is there, `agct` gets its Java frames from the walk.
  static Command once_in_its_mode(const Recorder& recorder) {
    return GetParam() == "agct" ? Command{"--from", recorder.wait_for_agent()} : Command{};
  }

  static Stacks record(const Child& jvm, Nanos cpu_time) {
    Recorder recorder{{"-p", jvm.pid_text(), "-F", "1999", "--java", GetParam()}};
    const Command range = once_in_its_mode(recorder);
    jvm.wait_for_cpu(cpu_time);
    recorder.stop();
    return recorder.stacks(range);
  }

  // The JVM is bwrap's only child.
  static void expect_java_frames_in_box(const Command& bwrap_options, const Command& prefix = {}) {
    SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
    Child box = start_ready(
        boxed(bwrap_options, prefix + java_workload(default_jdk(), "split", {}, kBoxedWorkloads)));
    const std::string pid = std::to_string(
        std::stoi(must(read_file(proc_path(box.pid(), "task/" + box.pid_text() + "/children")))));
    const std::string printed = box.out() + box.err();

    Recorder recorder{{"-p", pid, "-F", "1999", "--java", GetParam()}};
    const Command range = once_in_its_mode(recorder);
    Stacks thread;
    box.wait_for(
        [&] {
          ::usleep(100'000);
          thread = recorder.stacks(range + Command{"--by", "thread"}).rooted_at("split");
          return thread.total() >= 500;
        },
        "samples");
    recorder.stop();
    EXPECT_SHARE(thread.complete().with_chain(kSplitChain), thread, 90);
    const Outcome outcome = finish(box);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out + outcome.err, printed);
  }
};

TEST_P(StockJvm, SharesOfTimeAreWithinFourPoints) {
  const Stacks all = record(start_ready(java_workload(default_jdk(), "split")), 3 * kSecond / 2);
  const auto share_of = [&](const std::string& method) {
    return percent(all.with_chain({"workloads.Split.step", "workloads.Split." + method}), all);
  };
  EXPECT_NEAR(share_of("seventy"), 70, 4) << all;
  EXPECT_NEAR(share_of("twenty"), 20, 4) << all;
  EXPECT_NEAR(share_of("ten"), 10, 4) << all;
}

TEST_P(StockJvm, InflaterHasZlibOnTop) {
  const Stacks all = record(start_ready(java_workload(default_jdk(), "inflate")), kSecond);
  const Stacks inflating =
      all.with_chain({"workloads.Inflate.step", "java.util.zip.Inflater.inflate"});
  EXPECT_SHARE(inflating.with_in_order({"Java_java_util_zip_Inflater_inflate*", "inflate"}), all,
               85);
}

TEST_P(StockJvm, SocketReadIsOneStackFromJavaToTcp) {
  const Stacks all = record(start_ready(java_workload(default_jdk(), "socket")), kSecond);
  const Stacks in_tcp = all.with("tcp_recvmsg");
  EXPECT_GE(in_tcp.total(), 50);
  EXPECT_SHARE(
      in_tcp.with_in_order({"java.lang.Thread.run", "workloads.SocketRead.receive",
                            "*Socket*.*ead0", "Java_*ead0", "re*", "do_syscall_64", "tcp_recvmsg"}),
      in_tcp, 95);
}

TEST_P(StockJvm, SystemCallsInJniCodeAreNotDisturbed) {
  Child jvm = start_ready(java_workload(default_jdk(), "blocking"));
  const Stacks all = record(jvm, kSecond);
  EXPECT_THAT(finish(jvm).out, ::testing::EndsWith(" eintr=0 short=0\n"));
  EXPECT_SHARE(
      all.with_in_order({"workloads.Blocking.step", "Java_workloads_Blocking_*", "do_syscall_64"}),
      all, 70);
}

TEST_P(StockJvm, InOwnNamespacesAsAnotherUser) {
  expect_java_frames_in_box({"--cap-add", "ALL"},
                            {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
}

TEST_P(StockJvm, InAUserNamespace) {
  expect_java_frames_in_box({"--unshare-user", "--uid", "1000", "--gid", "1000"});
}

TEST_P(StockJvm, WithNoexecTmp) {
  expect_java_frames_in_box(
      {"--cap-add", "CAP_SYS_ADMIN"},
      {"sh", "-c", R"(mount -o remount,bind,noexec /tmp && exec "$@")", "sh"});
}

INSTANTIATE_TEST_SUITE_P(, StockJvm, ::testing::Values("auto", "outside", "agct"),
                         [](const auto& test) { return test.param; });

// Nothing can attach to such a JVM, so only the walk gives Java frames.
class WalkedJvm : public StockJvm {};

TEST_P(WalkedJvm, WithReadOnlyTmp) { expect_java_frames_in_box({"--remount-ro", "/tmp"}); }

INSTANTIATE_TEST_SUITE_P(, WalkedJvm, ::testing::Values("auto", "outside"),
                         [](const auto& test) { return test.param; });

using JavaOff = LiveTest;

TEST_F(JavaOff, ShowsJavaCodeAsJit) {
  const Child jvm = start_ready(java_workload(default_jdk(), "split"));
  const Stacks all = record_cpu_time(jvm, kSecond / 2, {"-F", "999", "--java", "off"}).stacks();
  EXPECT_SHARE(all.with("[jit]"), all, 85);
  EXPECT_EQ(all.with("workloads.Split.*").total(), 0);
}

using Graal = LiveTest;

// JDK 11 has this compiler, which leaves the caller's rbp in its register for as long as it can.
TEST_F(Graal, ItsFramesAreWalkedUnderInterpretedCallers) {
  SKIP_UNLESS(find_jdk(11) != nullptr, "needs JDK 11");
  const Child jvm = start_ready(java_workload(
      *find_jdk(11), "split",
      {"-XX:+UnlockExperimentalVMOptions", "-XX:+UseJVMCICompiler", "-XX:-TieredCompilation",
       "-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,workloads.Split::*",
       "-XX:CompileCommand=exclude,workloads.Split::step"}));
  jvm.wait_for_cpu(6 * kSecond);
  const Stacks working =
      record_cpu_time(jvm, kSecond, {"-F", "999"}).stacks({"--annotate"}).with("workloads.Split.*");
  EXPECT_SHARE(working.with_leaf("workloads.Split.*_[j]"), working, 50);
  EXPECT_SHARE(working.complete().with("workloads.Runner.run*"), working, 99);
}

}  // namespace
}  // namespace jvmbpf::test
