#include <gmock/gmock.h>
#include <sys/mount.h>

#include "tests/support/cgroup.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

// Real cgroups, and the files that Docker and containerd would keep for them. Only for use in the
// test's own namespaces, where the test is the first process and so plays the host.
class ImitatedHost {
 public:
  ImitatedHost() {
    for (const std::string folder : {"/run", "/var/lib"}) {
      state_.write(folder.substr(1) + "/.keep", "");
      if (::mount((state_.path() + folder).c_str(), folder.c_str(), nullptr, MS_BIND, nullptr) !=
          0) {
        throw_errno("cannot mount", folder);
      }
    }
  }

  Child run_in_docker(char id_digit, const std::string& name) {
    const std::string id(64, id_digit);
    state_.write("var/lib/docker/containers/" + id + "/config.v2.json",
                 R"({"Name": "/)" + name + "\"}");
    return start_ready(cgroup_.inside(native_workload("spin"), "docker-" + id + ".scope"));
  }

  Child run_in_pod(char id_digit, const std::string& pod, const std::string& name) {
    const std::string id(64, id_digit);
    state_.write("run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id + "/config.json",
                 R"({"annotations": {"io.kubernetes.cri.sandbox-namespace": "prod",
                     "io.kubernetes.cri.sandbox-name": ")" +
                     pod + R"(", "io.kubernetes.cri.container-name": ")" + name + "\"}}");
    return start_ready(cgroup_.inside(native_workload("spin"), "kubepods/pod" + pod + "/" + id));
  }

 private:
  TempDir state_;
  TempCgroup cgroup_{exists("/sys/fs/cgroup/cgroup.controllers") ? CgroupVersion::kV2
                                                                 : CgroupVersion::kV1};
};

TEST(Container, IsFollowedByNameAcrossARestart) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  ImitatedHost host;
  const Child bystander = host.run_in_docker('c', "db");
  Child first = host.run_in_docker('a', "web");
  Recorder recorder{{"--container", "web"}};
  first.wait_for_cpu(200 * kMillisecond);
  first.signal(SIGKILL);
  const Child second = host.run_in_docker('b', "web");
  second.wait_for_cpu(1500 * kMillisecond);
  recorder.stop();

  const Stacks stacks = recorder.stacks({"--by", "container,pid"});
  EXPECT_SHARE(stacks.rooted_at("web"), stacks, 100);
  EXPECT_GT(stacks.with(first.pid_text()).with("run_spin").total(), 5);
  EXPECT_GT(stacks.with(second.pid_text()).with("run_spin").total(), 5);
}

TEST(Container, OfAPodHasItsThreeKeysAlsoSeenFromAnotherContainer) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  ImitatedHost host;
  const Child app = host.run_in_pod('a', "shop-0", "app");
  const Child proxy = host.run_in_pod('b', "shop-0", "proxy");
  const Child bystander = host.run_in_pod('c', "shop-1", "app");

  // The recorder has mounts and a cgroup namespace of its own, and shares only the processes.
  const TempDir output;
  Child recorder{{"unshare", "--mount", "--cgroup", "sh", "-c",
                  R"(mount -t tmpfs none /run && exec "$@")", "sh", jvmbpf_program(), "record",
                  "--container", "prod/shop-0", "-o", output / "data"}};
  recorder.wait_for([&] { return exists(output / "data"); }, "sampling");
  app.wait_for_cpu(200 * kMillisecond);
  proxy.wait_for_cpu(200 * kMillisecond);
  recorder.signal(SIGINT);
  ASSERT_EQ(recorder.wait().status, 0);

  const Stacks stacks = stacks_of(output / "data", {"--by", "namespace,pod,container"});
  EXPECT_SHARE(stacks.with_chain({"prod", "shop-0"}), stacks, 100);
  EXPECT_GT(stacks.with_chain({"shop-0", "app"}).total(), 5);
  EXPECT_GT(stacks.with_chain({"shop-0", "proxy"}).total(), 5);
}

TEST(Container, ThatIsUnknownIsAnErrorThatListsTheOthers) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  ImitatedHost host;
  const Child web = host.run_in_docker('d', "web");
  const TempDir output;
  const Outcome outcome = run_jvmbpf({"record", "--container", "wbe", "-o", output / "data"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::StartsWith("jvmbpf: no container wbe; these are running:"));
  EXPECT_THAT(outcome.err, testing::HasSubstr(" web"));
}

}  // namespace
}  // namespace jvmbpf::test
