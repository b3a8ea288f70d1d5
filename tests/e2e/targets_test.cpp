#include <csignal>

#include "tests/e2e/live.h"
#include "tests/support/cgroup.h"
#include "tests/support/namespaces.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using Target = LiveTest;

void expect_whole_memcached_stacks(const Stacks& server) {
  EXPECT_GE(server.total(), 100);
  EXPECT_SHARE(server.complete(), server, 99);
  EXPECT_SHARE(server.with_in_order({"start_thread", "memcached+0x*", "event_base_loop"}), server,
               90);
  EXPECT_GT(
      server.with_in_order({"event_base_loop", "memcached+0x*", "sendmsg", "tcp_sendmsg"}).total(),
      0)
      << server;
}

TEST_F(Target, WholeMachineHasStacksForTwoJvmsMemcachedAndC) {
  SKIP_UNLESS(on_path("memcached"), "needs memcached");
  IN_OWN_NAMESPACES();
  const Child split = start_ready(java_workload(default_jdk(), "split"));
  const Child inflate = start_ready(java_workload(default_jdk(), "inflate"));
  // Its background threads work outside the event loop.
  const Child server{{"memcached", "-u", "nobody", "-l", "127.0.0.1", "-U", "0", "-t", "1", "-o",
                      "no_lru_maintainer,no_lru_crawler"}};
  const Child load = start_ready({workloads_dir() + "/memcached_load", "11211"});
  const Child program = start_ready(native_workload("spin"));

  // One at a time, since five first samples at once on two cores can outrun the tables.
  for (const Child* busy : {&split, &inflate, &load, &program}) busy->signal(SIGSTOP);
  Recorder recorder{{"-a", "-F", "999"}};
  for (const Child* busy : {&program, &load, &split, &inflate}) {
    busy->signal(SIGCONT);
    (busy == &load ? server : *busy).wait_for_cpu(kSecond * 3 / 4);
  }
  recorder.stop();

  const Stacks all = recorder.stacks({"--by", "pid"});
  EXPECT_SHARE(of_process(all, split).with_chain(kSplitChain), of_process(all, split), 85);
  EXPECT_SHARE(
      of_process(all, inflate).with_chain({"workloads.Inflate.step", "*.Inflater.inflate"}),
      of_process(all, inflate), 85);
  EXPECT_SHARE(of_process(all, program).with("_start").with_chain(kSpinChain),
               of_process(all, program), 99);
  expect_whole_memcached_stacks(of_process(all, server));

  const RecordingFacts facts = recorder.facts();
  EXPECT_EQ(facts.process(split.pid()).name, "workloads.Main");
  EXPECT_THAT(facts.process(split.pid()).jvm_version,
              HasSubstr(std::to_string(default_jdk().major)));
  EXPECT_EQ(facts.process(server.pid()).name, "memcached");
}

TEST_F(Target, WholeMachineFollowsProcessesThatStartLater) {
  IN_OWN_NAMESPACES();
  Recorder recorder{{"-a", "-F", "999"}};
  Child program{native_workload("spin", 0.3)};
  program.wait();
  Child jvm = start_ready(java_workload(default_jdk(), "split"));
  jvm.wait_for_cpu(kSecond / 2);
  EXPECT_EQ(finish(jvm).out, "ready\n");
  recorder.stop();

  const Stacks all = recorder.stacks({"--by", "pid"});
  EXPECT_SHARE(of_process(all, program).with_chain(kSpinChain), of_process(all, program), 95);
  EXPECT_GE(of_process(all, jvm).complete().with_chain(kSplitChain).total(), 300) << all;
}

TEST_F(Target, NameMatchesProgramsAndMainClasses) {
  IN_OWN_NAMESPACES();
  const Child jvm = start_ready(java_workload(default_jdk(), "split"));
  const Child program = start_ready(native_workload("spin"));
  for (const auto& [name, wanted] :
       {std::pair{"workloads.Main", &jvm}, std::pair{"native_workload", &program}}) {
    Recorder recorder{{"-p", name, "-F", "999"}};
    wanted->wait_for_cpu(kSecond / 5);
    recorder.stop();
    const Stacks all = recorder.stacks({"--by", "pid"});
    EXPECT_SHARE(of_process(all, *wanted), all, 100);
  }
}

TEST_F(Target, RecordingEndsWithItsProcess) {
  const Child program = start_ready(native_workload("spin"));
  Recorder recorder{{"-p", program.pid_text(), "-F", "999"}};
  program.wait_for_cpu(kSecond / 5);
  program.signal(SIGKILL);
  recorder.wait();
  EXPECT_GE(recorder.stacks().with_chain(kSpinChain).total(), 150);
}

TEST_F(Target, SignalsEndARecordingCleanlyWithASummary) {
  const Child program = start_ready(native_workload("spin"));
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    Recorder recorder{{"-p", program.pid_text(), "-F", "999", "-d", "5m"}};
    program.wait_for_cpu(kSecond / 5);
    recorder.child().signal(number);
    const Outcome outcome = recorder.wait();
    for (const char* part : {"native_workload", "leaf", "complete", "jvmbpf report"}) {
      EXPECT_THAT(outcome.out + outcome.err, HasSubstr(part));
    }
    EXPECT_EQ(run_jvmbpf({"report", recorder.file()}).err, "") << "the file isn't closed";
    EXPECT_GE(recorder.stacks().with_chain(kSpinChain).total(), 150);
    EXPECT_TRUE(program.running());
  }
}

TEST_F(Target, CommandKeepsItsOutputAndExitStatus) {
  const TempDir directory;
  const auto record = [&](const Command& command) {
    return run_jvmbpf(Command{"record", "-o", directory / "out.data", "--"} + command);
  };
  const Outcome fine = record({"echo", "hello"});
  EXPECT_EQ(fine.status, 0);
  EXPECT_EQ(fine.out, "hello\n");
  EXPECT_EQ(record({"sh", "-c", "exit 7"}).status, 7);
  EXPECT_EQ(record({"sh", "-c", "kill -KILL $$"}).status, 128 + SIGKILL);
}

TEST_F(Target, ACommandsArgumentsStayOutOfTheRecording) {
  Recorder recorder{{"--", "echo", "-phunter2"}};
  EXPECT_EQ(recorder.wait().out, "-phunter2\n");
  EXPECT_THAT(run_jvmbpf({"info", recorder.file()}).out, ::testing::HasSubstr("-- echo\n"));
}

TEST_F(Target, CommandIsTerminatedWhenTheTimeIsUp) {
  const TempDir directory;
  const Outcome outcome =
      run_jvmbpf({"record", "-o", directory / "out.data", "-d", "1", "--", "sh", "-c",
                  "trap 'echo terminated; exit 0' TERM; while :; do sleep 0.05; done"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "terminated\n");
}

TEST_F(Target, UnderSudoTheCommandAndTheFileAreTheCallers) {
  const TempDir directory;
  output_of({"chown", "65534:65534", directory.path()});
  const std::string file = directory / "out.data";
  EXPECT_EQ(output_of({"env", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody",
                       jvmbpf_program(), "record", "-o", file, "--", "id", "-u"}),
            "65534\n");
  EXPECT_EQ(output_of({"stat", "-c", "%u %a", file}), "65534 600\n");
}

class CgroupTarget : public LiveTestWith<CgroupVersion> {};

TEST_P(CgroupTarget, ShowsItsProcessesAndNoOthers) {
  SKIP_UNLESS(!cgroup_mount(GetParam()).empty(), "that cgroup hierarchy isn't mounted");
  const TempCgroup wanted{GetParam()};
  const TempCgroup other{GetParam()};
  const Child member = start_ready(wanted.inside(native_workload("spin")));
  const Child outsider = start_ready(other.inside(native_workload("spin")));
  const Child joiner = start_ready(other.inside(native_workload("plt")));

  Recorder recorder{{"--cgroup", wanted.directory(), "-F", "999"}};
  outsider.wait_for_cpu(kSecond / 5);
  wanted.add(joiner.pid());
  Child newcomer{wanted.inside(native_workload("vdso", 0.2), "new/below")};
  newcomer.wait();
  for (const Child* busy : {&joiner, &member}) busy->wait_for_cpu(kSecond / 5);
  recorder.stop();

  const Stacks all = recorder.stacks({"--by", "pid"});
  EXPECT_GE(of_process(all, member).with_chain(kSpinChain).total(), 100);
  EXPECT_GE(of_process(all, joiner).with_chain({"main", "run_plt"}).total(), 100);
  EXPECT_GE(of_process(all, newcomer).with_chain({"main", "run_vdso"}).total(), 100);
  EXPECT_EQ(of_process(all, outsider).total(), 0);
  EXPECT_EQ(of_process(all, member).total() + of_process(all, joiner).total() +
                of_process(all, newcomer).total(),
            all.total());
}

TEST_P(CgroupTarget, TakesAPathAsProcShowsIt) {
  SKIP_UNLESS(!cgroup_mount(GetParam()).empty(), "that cgroup hierarchy isn't mounted");
  const TempCgroup group{GetParam()};
  const Child member = start_ready(group.inside(native_workload("spin")));
  Recorder recorder{{"--cgroup", group.path(), "-F", "999"}};
  member.wait_for_cpu(kSecond / 5);
  recorder.stop();
  const Stacks all = recorder.stacks({"--by", "pid"});
  EXPECT_SHARE(of_process(all, member), all, 100);
}

INSTANTIATE_TEST_SUITE_P(, CgroupTarget, ::testing::Values(CgroupVersion::kV1, CgroupVersion::kV2),
                         [](const auto& test) {
                           return test.param == CgroupVersion::kV1 ? "v1" : "v2";
                         });

}  // namespace
}  // namespace jvmbpf::test
