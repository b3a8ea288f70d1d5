#include <gmock/gmock.h>

#include "tests/hotspot/parked_jvm.h"
#include "tests/support/namespaces.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"

namespace jvmbpf::test {
namespace {

class Doctor : public JdkTest {};
ON_EVERY_JDK(Doctor, 8);

TEST_P(Doctor, SaysHowAJvmWouldBeProfiledAndLeavesItAlone) {
  REQUIRE_BPF();
  ParkedJvm jvm{GetParam(), {"-Xint"}};
  const auto threads = jvm.comms();
  const Outcome doctor = run_jvmbpf({"doctor", "-p", jvm.child().pid_text()});
  EXPECT_EQ(doctor.status, 0) << doctor;
  EXPECT_THAT(doctor.out, ::testing::HasSubstr("ok    the kernel accepts the sampler"));
  EXPECT_THAT(doctor.out, ::testing::HasSubstr(jvm.child().pid_text() + "  workloads.Parked\n"));
  EXPECT_THAT(doctor.out, ::testing::HasSubstr(GetParam().major >= 21
                                                   ? "auto: walked from outside, with no agent"
                                                   : "auto: walked from outside, and audited"));
  EXPECT_EQ(jvm.comms(), threads);
  EXPECT_FALSE(has_agent(jvm.child().pid()));
  EXPECT_FALSE(jvm.vm().is_on(jvm.memory(), "DebugNonSafepoints"));
  EXPECT_EQ(jvm.child().out() + jvm.child().err(), "ready\n");
}

TEST(DoctorCommand, ListsTheJvmsOfItsNamespace) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  EXPECT_THAT(run_jvmbpf({"doctor"}).out, ::testing::HasSubstr("No JVM was found."));
  const ParkedJvm jvm{default_jdk(), {"-XX:+DisableAttachMechanism"}};
  const std::string out = run_jvmbpf({"doctor"}).out;
  EXPECT_THAT(out, ::testing::HasSubstr("does not accept attach"));
  EXPECT_THAT(out, ::testing::HasSubstr("note  only the processes of this PID namespace"));
}

TEST(DoctorCommand, FailsWithoutPrivileges) {
  REQUIRE_ROOT();
  IN_OWN_NAMESPACES();
  const Outcome doctor = run({"setpriv", "--bounding-set=-all", jvmbpf_program(), "doctor"});
  EXPECT_EQ(doctor.status, 1) << doctor;
  EXPECT_THAT(doctor.out, ::testing::HasSubstr("FAIL  root lacks CAP_BPF and CAP_PERFMON"));
}

TEST(DoctorCommand, FindsAJvmByNameAndOffersTimersWithoutBpf) {
  REQUIRE_ROOT();
  IN_OWN_NAMESPACES();
  const ParkedJvm jvm{default_jdk(), {}};
  EXPECT_THAT(run_jvmbpf({"doctor", "-p", "workloads"}).err,
              ::testing::HasSubstr("workloads.Parked?"));
  const Command without_bpf{"setpriv", "--bounding-set=-all,+sys_ptrace", jvmbpf_program()};
  EXPECT_THAT(run(without_bpf + Command{"doctor", "-p", "Parked"}).out,
              ::testing::HasSubstr("mode      timers: "));
  EXPECT_THAT(run(without_bpf + Command{"list", "-p", "Parked", "Safepoint"}).err,
              ::testing::HasSubstr("run it with sudo"));
}

TEST(DoctorCommand, RefusesWhatIsNotAJvm) {
  EXPECT_THAT(run_jvmbpf({"doctor", "-p", "no-such-program"}).err,
              ::testing::HasSubstr("no process is called"));
  EXPECT_THAT(run_jvmbpf({"doctor", "-p", "99999999"}).err, ::testing::HasSubstr("no process"));
  const Outcome native = run_jvmbpf({"doctor", "-p", std::to_string(::getpid())});
  EXPECT_EQ(native.status, 1);
  EXPECT_THAT(native.err, ::testing::HasSubstr("is not a JVM"));
}

}  // namespace
}  // namespace jvmbpf::test
