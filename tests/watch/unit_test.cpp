// The systemd unit and its configuration, as they are shipped.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <bit>

#include "base/file.h"
#include "tests/e2e/live.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/watcher.h"

namespace jvmbpf::test {
namespace {

std::string unit_text() { return must(read_file(source_path("deploy/jvmbpf.service"))); }

std::vector<std::string> capabilities_of_unit() {
  const std::string unit = unit_text(), key = "\nCapabilityBoundingSet=";
  const std::size_t start = unit.find(key) + key.size();
  return absl::StrSplit(unit.substr(start, unit.find('\n', start) - start), ' ');
}

Command with_only(const std::vector<std::string>& capabilities) {
  std::string list = "-all";
  for (const std::string& name : capabilities) list += ",+" + absl::AsciiStrToLower(name.substr(4));
  return {"setpriv", "--no-new-privs", "--inh-caps=-all", "--bounding-set=" + list};
}

TEST(SystemdUnit, IsAcceptedBySystemdAnalyze) {
  SKIP_UNLESS(on_path("systemd-analyze"), "needs systemd-analyze");
  const TempDir directory;
  const std::string unit = directory.write(
      "jvmbpf.service",
      absl::StrReplaceAll(unit_text(), {{"/usr/local/bin/jvmbpf", jvmbpf_program()}}));
  const Outcome outcome = run({"systemd-analyze", "verify", unit});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("jvmbpf.service")));
}

TEST(SystemdUnit, HasTheCapabilitiesToProfileAnotherUsersJvmInAContainer) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  const Command as_user{"setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"};
  const Child jvm =
      start_ready(boxed({"--cap-add", "ALL"}, as_user + java_workload(default_jdk(), "split,socket",
                                                                      {}, kBoxedWorkloads)));
  const TempDir directory;
  Watch watch{directory.path(),
              {"--config", source_path("deploy/jvmbpf.toml"), "--every", "1", "-F", "199"},
              with_only(capabilities_of_unit())};
  const std::string status = must(read_file(proc_path(watch.child().pid(), "status")));
  const auto effective = std::stoull(status.substr(status.find("CapEff:") + 7), nullptr, 16);
  EXPECT_EQ(std::popcount(effective), std::ssize(capabilities_of_unit()));
  wait_until(
      [&] {
        watch.wait_for_files(1);
        return stacks_of(directory.path()).with("workloads.*.step").total() > 300;
      },
      "samples");
  watch.stop();

  const Stacks stacks = stacks_of(directory.path(), {"--annotate"}).rooted_at("workloads.Main");
  EXPECT_SHARE(stacks.complete(), stacks, 98);
  EXPECT_GT(stacks.with_in_order({"start_thread", "*Split.seventy*"}).total(), 0) << stacks;
  EXPECT_GT(stacks.with_in_order({"*SocketRead.receive*", "tcp_recvmsg_[k]"}).total(), 0) << stacks;
}

}  // namespace
}  // namespace jvmbpf::test
