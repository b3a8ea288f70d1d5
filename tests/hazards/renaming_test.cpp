// A sample has the whole name that its thread had then.
#include <gmock/gmock.h>
#include <sys/prctl.h>

#include <array>

#include "base/clock.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

void expect_each_job_under_its_name(const Jdk& jdk, const char* who, const Command& flags) {
  const Child jvm = start_ready(java_main(jdk, "workloads.Renamed", flags) + Command{who});
  const Stacks all = record_cpu_time(jvm, kSecond / 2, {"-F", "999", "--java", "outside"})
                         .stacks({"--by", "thread"});
  const Stacks apples = all.with("workloads.Renamed.apples");
  const Stacks pears = all.with("workloads.Renamed.pears");
  EXPECT_SHARE(apples.rooted_at("serving-request-for-apples"), apples, 100);
  EXPECT_SHARE(pears.rooted_at("serving-request-for-pears-梨"), pears, 100);
}

class RenamedJavaThread : public JdkTest {};
ON_EVERY_JDK(RenamedJavaThread, 8);

TEST_P(RenamedJavaThread, HasEachWholeNameThoughItChangesBetweenSamples) {
  REQUIRE_BPF();
  expect_each_job_under_its_name(GetParam(), "main", {});
  if (GetParam().major < 17) return;
  expect_each_job_under_its_name(GetParam(), "other", {"-XX:+UseZGC", "-Xmx256m"});
}

TEST(RenamedThread, OfAnyProgramHasEachName) {
  REQUIRE_BPF();
  Recorder recorder{{"-p", std::to_string(::getpid()), "-F", "999"}};
  std::array<char, 16> own{};
  ::prctl(PR_GET_NAME, own.data());
  for (const char* name : {"first-job", "second-job", "first-job"}) {
    ::prctl(PR_SET_NAME, name);
    const Nanos end = now(CLOCK_THREAD_CPUTIME_ID) + 100 * kMillisecond;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
  }
  ::prctl(PR_SET_NAME, own.data());
  recorder.stop();
  const Stacks all = recorder.stacks({"--by", "thread"});
  EXPECT_SHARE(all.rooted_at("first-job"), all, 55);
  EXPECT_SHARE(all.rooted_at("second-job"), all, 25);
}

}  // namespace
}  // namespace jvmbpf::test
