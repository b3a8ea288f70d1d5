// What a process is called, where that depends on more than the process itself.

#include <gmock/gmock.h>

#include "tests/e2e/live.h"
#include "tests/support/cgroup.h"
#include "tests/support/namespaces.h"

namespace jvmbpf::test {
namespace {

using Services = LiveTest;

TEST_F(Services, AreNamedByTheEnvironmentOfWhichNothingElseIsKept) {
  IN_OWN_NAMESPACES();
  const Child named =
      start_ready(Command{"env", "A=OTEL_SERVICE_NAME=no", "OTEL_SERVICE_NAME=cart", "B=unkept"} +
                  native_workload("spin"));
  const Child attributed =
      start_ready(Command{"env", "NOT_OTEL_SERVICE_NAME=unkept", "OTEL_SERVICE_NAME=till"} +
                  native_workload("spin"));
  const Child jvm =
      start_ready(java_workload(default_jdk(), "split", {"-Dspring.application.name=shop"}));
  Recorder recorder{{"-a", "-F", "499"}};
  for (const Child* busy : {&named, &attributed, &jvm}) busy->wait_for_cpu(kSecond / 10);
  recorder.stop();
  const Stacks stacks = recorder.stacks({"--by", "pid,service"});
  for (const auto& [child, service] :
       {std::pair{&named, "cart"}, {&attributed, "till"}, {&jvm, "shop"}}) {
    EXPECT_SHARE(of_process(stacks, *child).with(service), of_process(stacks, *child), 100);
  }
  EXPECT_THAT(recorder.facts().json, testing::Not(testing::HasSubstr("unkept")));
}

TEST_F(Services, KeepTheirCgroupsWhenTheRecorderHasANamespaceOfItsOwn) {
  SKIP_UNLESS(!cgroup_mount(CgroupVersion::kV2).empty(), "cgroup v2 isn't mounted");
  IN_OWN_NAMESPACES();
  const TempCgroup group{CgroupVersion::kV2};
  const TempDir folder;
  const Child member = start_ready(group.inside(native_workload("spin"), "shop"));
  // As a container has it: its own cgroup is the root, and no other is mounted.
  output_of(group.inside(
      {"unshare", "--cgroup", "--mount", "sh", "-c", R"(umount --lazy "$0" && exec "$@")",
       cgroup_mount(CgroupVersion::kV2), jvmbpf_program(), "record", "--cgroup",
       group.path() + "/shop", "-d", "0.5", "-o", folder / "out.data"},
      "profiler"));
  EXPECT_THAT(facts_of(folder / "out.data").process(member.pid()).cgroup,
              testing::EndsWith(group.path() + "/shop"));
}

}  // namespace
}  // namespace jvmbpf::test
