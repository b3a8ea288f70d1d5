#include "userspace/query/service.h"

#include <gtest/gtest.h>

#include "userspace/query/selection.h"

namespace jvmbpf::test {
namespace {

TEST(Service, IsNamedByTheFirstThatNamesIt) {
  Process process{.name = "app.jar", .pod = "cart-0", .jvm = JvmInfo{}, .service = "from-env"};
  process.jvm->flags = {"-Dotel.service.name=old", "-Dotel.service.name=from-otel",
                        "-Dspring.application.name=from-spring"};
  EXPECT_EQ(service_of(process), "from-env");
  process.service = "";
  EXPECT_EQ(service_of(process), "from-otel");
  process.jvm->flags.erase(process.jvm->flags.begin(), process.jvm->flags.begin() + 2);
  EXPECT_EQ(service_of(process), "from-spring");
  process.jvm->flags.clear();
  EXPECT_EQ(service_of(process), "cart");
  process.pod = "";
  EXPECT_EQ(service_of(process), "app.jar");
}

TEST(Service, IsTheSameForAllPodsOfAWorkload) {
  for (const auto& [pod, service] : {std::pair{"shop-api-7d9f8b6c5-x2k4q", "shop-api"},
                                     {"kafka-12", "kafka"},
                                     {"fluent-bit-9zt7w", "fluent-bit"},
                                     {"backup-28371120-bx2lq", "backup"},
                                     {"order-store", "order-store"}}) {
    EXPECT_EQ(service_of({.pod = pod}), service);
  }
}

TEST(Service, KeepsThePausesOfAProcessThatHasNoSample) {
  const Profile profile{.processes = {{.pid = Pid{1}, .name = "app.jar", .service = "cart"},
                                      {.pid = Pid{2}, .name = "app.jar", .service = "search"}}};
  const auto selection = select_samples(profile, {.where = {{GroupKey::kService, "cart"}}});
  ASSERT_TRUE(selection);
  EXPECT_EQ(selected_processes(*selection), (std::vector{true, false}));
}

TEST(Service, ThePodsUidIsReadUnderEitherCgroupDriver) {
  for (const char* cgroup :
       {"/kubepods/burstable/pod0123abcd-0000-4000-8000-0123456789ab/c0ffee",
        "/kubepods.slice/kubepods-pod0123abcd_0000_4000_8000_0123456789ab.slice/"
        "crio-c0ffee.scope"}) {
    EXPECT_EQ(pod_uid_of({.cgroup = cgroup, .pod = "a"}), "0123abcd-0000-4000-8000-0123456789ab");
  }
}

}  // namespace
}  // namespace jvmbpf::test
