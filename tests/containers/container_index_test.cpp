#include "userspace/system/containers/container_index.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/support/child.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const std::string kId(64, 'a');
const std::string kOtherId(64, 'b');
const std::string kUserSlice = "/user.slice/user-1000.slice/user@1000.service/user.slice/";
const std::string kPodSlice =
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice";
const std::string kKubeletLabels = R"({"io.kubernetes.container.name": "app",
    "io.kubernetes.pod.name": "shop-0", "io.kubernetes.pod.namespace": "prod"})";

// A host with the files that each runtime keeps.
class Containers : public testing::Test {
 protected:
  void docker(const std::string& id, const std::string& name, const std::string& labels = "{}",
              const std::string& root = "var/lib/docker") {
    host_.write(root + "/containers/" + id + "/config.v2.json",
                R"({"Name": "/)" + name + R"(", "Config": {"Labels": )" + labels + "}}");
  }
  void containerd(const std::string& task, const std::string& annotations,
                  const std::string& state = "run/containerd") {
    host_.write(state + "/io.containerd.runtime.v2.task/" + task + "/config.json",
                R"({"annotations": )" + annotations + "}");
  }
  void pod_container(const std::string& id, const std::string& name,
                     const std::string& state = "run/containerd") {
    containerd("k8s.io/" + id, R"({"io.kubernetes.cri.container-name": ")" + name + R"(",
        "io.kubernetes.cri.sandbox-name": "shop-0", "io.kubernetes.cri.sandbox-namespace": "prod"})",
               state);
  }
  void podman(const std::string& list, const std::string& id, const std::string& name) {
    host_.write(list, R"([{"id": "0"}, {"id": ")" + id + R"(", "names": [")" + name + R"("]}])");
  }
  std::string cgroup(const std::string& path) {
    host_.write("sys/fs/cgroup" + path + "/cgroup.procs", "");
    return host_ / ("sys/fs/cgroup" + path);
  }
  std::string name_at(const std::string& path) {
    const auto found = index_.identify(path);
    return found ? found->pod_namespace + "/" + found->pod + "/" + found->name : "none";
  }

  TempDir host_;
  ContainerIndex index_{host_.path()};
};

TEST_F(Containers, OfDockerAreNamedUnderEitherDriver) {
  docker(kId, "web");
  EXPECT_EQ(name_at("/docker/" + kId), "//web");
  EXPECT_EQ(name_at("/system.slice/docker-" + kId + ".scope"), "//web");
  EXPECT_EQ(name_at("/../docker-" + kId + ".scope/init.scope"), "//web");
  EXPECT_EQ(name_at("/docker/" + kId + "/docker/" + kOtherId), "//web");
}

TEST_F(Containers, OfDockerAreFoundInAMovedOrRemappedDataRoot) {
  host_.write("etc/docker/daemon.json", "\xef\xbb\xbf{\r\n\"data-root\": \"/srv/docker\"\r\n}");
  docker(kId, "web", "null", "srv/docker");
  docker(kOtherId, "db", "{}", "srv/docker/165536.165536");
  EXPECT_EQ(name_at("/docker/" + kId) + name_at("/docker/" + kOtherId), "//web//db");
}

TEST_F(Containers, OfPodmanAreNamedButNotTheirMonitor) {
  podman("var/lib/containers/storage/overlay-containers/containers.json", kId, "web");
  podman("var/lib/containers/storage/vfs-containers/volatile-containers.json", kOtherId, "once");
  EXPECT_EQ(name_at("/machine.slice/libpod-" + kId + ".scope/container"), "//web");
  EXPECT_EQ(name_at("/system.slice/web.service/libpod-payload-" + kId), "//web");
  EXPECT_EQ(name_at("/libpod_parent/libpod-" + kOtherId), "//once");
  EXPECT_EQ(name_at("/machine.slice/libpod-conmon-" + kId + ".scope"), "none");
}

TEST_F(Containers, OfAUserAreNamedFromTheirHomeAlone) {
  host_.write("etc/passwd", "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n");
  podman("home/ann/.local/share/containers/storage/overlay-containers/containers.json", kId,
         "mine");
  docker(kOtherId, "web");
  EXPECT_EQ(name_at(kUserSlice + "libpod-" + kId + ".scope"), "//mine");
  EXPECT_EQ(name_at(kUserSlice + "docker-" + kOtherId + ".scope"), "//bbbbbbbbbbbb");
}

TEST_F(Containers, OfPodmanAreFoundWhereADropInPutsThem) {
  host_.write("etc/passwd", "ann:x:1000:1000::/home/ann:/bin/sh\n");
  host_.write("etc/containers/storage.rootful.conf.d/50-data.conf",
              "[storage]\r\n# graphroot = \"/old\"\r\ngraphroot = '/data'");
  host_.write("home/ann/.config/containers/storage.conf.d/mine.conf",
              "[storage]\ngraphroot = \"$HOME/pods\"\n");
  podman("data/overlay-containers/containers.json", kId, "web");
  podman("home/ann/pods/overlay-containers/containers.json", kOtherId, "mine");
  EXPECT_EQ(name_at("/machine.slice/libpod-" + kId + ".scope"), "//web");
  EXPECT_EQ(name_at(kUserSlice + "libpod-" + kOtherId + ".scope"), "//mine");
}

TEST_F(Containers, OfAPodAreNamedUnderContainerd) {
  pod_container(kId, "app");
  pod_container(kOtherId, "", "run/k3s/containerd");
  EXPECT_EQ(name_at(kPodSlice + "/cri-containerd-" + kId + ".scope"), "prod/shop-0/app");
  EXPECT_EQ(name_at("/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" + kId),
            "prod/shop-0/app");
  EXPECT_EQ(name_at("/kubepods/burstable/pod1-2/" + kOtherId), "prod/shop-0/POD");
}

TEST_F(Containers, OfAPodAreNamedUnderCrioAndDocker) {
  host_.write("run/containers/storage/overlay-containers/" + kId + "/userdata/config.json",
              R"({"annotations": )" + kKubeletLabels + "}");
  docker(kOtherId, "k8s_app_shop-0_prod_1-2_0", kKubeletLabels);
  EXPECT_EQ(name_at(kPodSlice + "/crio-" + kId + ".scope"), "prod/shop-0/app");
  EXPECT_EQ(name_at(kPodSlice + "/docker-" + kOtherId + ".scope"), "prod/shop-0/app");
}

TEST_F(Containers, OfNerdctlAndCtrAreNamed) {
  containerd("default/" + kId, R"({"nerdctl/name": "web"})");
  containerd("default/redis", "{}");
  EXPECT_EQ(name_at("/system.slice/nerdctl-" + kId + ".scope"), "//web");
  EXPECT_EQ(name_at("/default/redis"), "//redis");
  EXPECT_EQ(name_at("/default/other") + name_at("/") + name_at(""), "nonenonenone");
}

TEST_F(Containers, KeepTheirShortIdUntilTheirStateCanBeRead) {
  const std::string state = host_.write("var/lib/docker/containers/" + kId + "/config.v2.json", "");
  ::unlink(state.c_str());
  ASSERT_EQ(::mkfifo(state.c_str(), 0600), 0);
  host_.write("var/lib/containers/storage/overlay-containers/containers.json",
              std::string(100'000, '[') + std::string(100'000, ']'));
  host_.write("etc/docker/daemon.json", "{\"data-root\": 7");
  EXPECT_EQ(name_at("/docker/" + kId), "//aaaaaaaaaaaa");
  ::unlink(state.c_str());
  docker(kId, "web");
  wait_until([&] { return name_at("/docker/" + kId) == "//web"; }, "the name");
}

TEST_F(Containers, AreFoundByNameBeforeId) {
  docker(kId, "web");
  docker(kOtherId, "aaaa");
  const std::string web = cgroup("/cpu/docker/" + kId);
  const std::string other = cgroup("/cpu/docker/" + kOtherId);
  EXPECT_THAT(index_.find("web"), ElementsAre(web));
  EXPECT_THAT(index_.find("aaaaa"), ElementsAre(web));
  EXPECT_THAT(index_.find("aaaa"), ElementsAre(other));
  EXPECT_THAT(index_.find("we"), IsEmpty());
  EXPECT_THAT(index_.find(""), IsEmpty());
}

TEST_F(Containers, AreFoundInEitherHierarchyOfAHybridHost) {
  docker(kId, "web");
  docker(kOtherId, "db");
  const std::string web = cgroup("/unified/docker/" + kId);
  const std::string db = cgroup("/cpu/docker/" + kOtherId);
  cgroup("/unified/docker/" + kOtherId);
  EXPECT_THAT(index_.find("web"), ElementsAre(web));
  EXPECT_THAT(index_.find("db"), ElementsAre(db));
}

TEST_F(Containers, AreFoundByPod) {
  host_.write("sys/fs/cgroup/cgroup.controllers", "cpu");
  pod_container(kId, "app");
  pod_container(kOtherId, "proxy");
  const std::string app = cgroup(kPodSlice + "/cri-containerd-" + kId + ".scope");
  cgroup(kPodSlice + "/cri-containerd-" + kOtherId + ".scope");
  EXPECT_THAT(index_.find("prod/shop-0"), ElementsAre(cgroup(kPodSlice)));
  EXPECT_THAT(index_.find("prod/shop-0/app"), ElementsAre(app));
  EXPECT_THAT(index_.find("test/shop-0"), IsEmpty());
}

}  // namespace
}  // namespace jvmbpf::test
