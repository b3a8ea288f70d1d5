// Planted reasons for slow requests, on servers that were running before the recording.
#include <gmock/gmock.h>

#include <fstream>
#include <future>

#include "tests/e2e/live.h"
#include "tests/report/findings_of.h"
#include "tests/support/cgroup.h"
#include "tests/support/jdk.h"
#include "tests/support/recorder.h"
#include "tests/support/shop_server.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class Cause : public LiveTest {
 protected:
  void start(const std::string& kind, const Command& flags = {}) {
    server_.emplace(kind, Command{"-Dworkers=8"} + flags);
    server_->ask({"/"}, 20);
  }
  [[nodiscard]] Recorder record(const Command& events = {"-e", "http", "-e", "wall"}) const {
    return Recorder{Command{"-p", server_->jvm().pid_text()} + events};
  }

  // Gives all that it says, and checks that its options show stacks with that code.
  static std::string first_finding(const Recorder& recorder, const std::string& rule,
                                   const std::string& code) {
    const nlohmann::json findings = json_report(recorder.file()).at("findings");
    const nlohmann::json& first = findings.at(0);
    EXPECT_EQ(first.at("rule"), rule) << findings.dump(2);
    EXPECT_THAT(json_report(recorder.file(), first.at("view")).at("functions").dump(),
                HasSubstr(code))
        << first.dump(2);
    const std::string text =
        first.at("title").get<std::string>() + first.at("evidence").get<std::string>();
    EXPECT_THAT(text, HasSubstr(code));
    return text;
  }

  std::optional<ShopServer> server_;
};

TEST_F(Cause, WorkInAFullPoolBelongsToTheRequestThatWaitsForIt) {
  start("tomcat");
  server_->ask({"/pooled/price", "/pooled/tax"}, 2, 8);
  Recorder recorder = record({"-e", "cpu", "-e", "http", "-F", "999"});
  server_->ask({"/pooled/price", "/pooled/tax"}, 25, 8);
  recorder.stop();
  const Stacks work = recorder.stacks({"--by", "request"}).with("*Troubles.inPool");
  Stacks right = work.rooted_at("GET /pooled/price").with("*Troubles.price");
  right += work.rooted_at("GET /pooled/tax").with("*Troubles.tax");
  EXPECT_SHARE(right, work, 90);
  EXPECT_LE(percent(work.rooted_at("GET /pooled/price").with("*Troubles.tax"), work) +
                percent(work.rooted_at("GET /pooled/tax").with("*Troubles.price"), work),
            2);
  const Stacks during = recorder.stacks({"--during", "GET /pooled/tax"}).with("*Troubles.inPool");
  EXPECT_EQ(during.total(), work.rooted_at("GET /pooled/tax").total());
}

TEST_F(Cause, WorkInAPoolThatNobodyWaitsForBelongsToNoRequest) {
  start("jdk");
  server_->ask({"/pooled/audited"}, 2, 8);
  Recorder recorder = record({"-e", "cpu", "-e", "http", "-F", "999"});
  server_->ask({"/pooled/audited"}, 12, 8);
  recorder.stop();
  const Stacks all = recorder.stacks({"--by", "request"});
  EXPECT_SHARE(all.with("*Troubles.audit").rooted_at("[unknown]"), all.with("*Troubles.audit"), 98);
  EXPECT_SHARE(all.with("*Troubles.price").rooted_at("GET /pooled/audited"),
               all.with("*Troubles.price"), 90);
}

TEST_F(Cause, FollowingLeadsThroughAPoolAndALockToItsHolder) {
  start("netty");
  server_->ask({"/chain"}, 2);
  Recorder recorder = record();
  server_->ask({"/chain"}, 25);
  recorder.stop();
  const Stacks waits = recorder.weights({"--during", "GET /chain", "--follow"});
  EXPECT_EQ(waits.total(), recorder.weights({"--during", "GET /chain"}).total());
  EXPECT_SHARE(
      waits.with_in_order({"*FutureTask.get", "[waits for member-*]", "*ReentrantLock.lock",
                           "[waits for holder]", "*Troubles.restock"}),
      waits, 85);
  EXPECT_EQ(waits.with("[waits for bystander]").total(), 0);
}

TEST_F(Cause, ASlowPeerComesFirstAndIsFollowedIntoItsProcess) {
  const ShopServer peer{"jdk"};
  const std::string path = "/peer/" + std::to_string(peer.port());
  start("tomcat");
  server_->ask({path}, 5, 2);
  Recorder recorder{
      {"-p", server_->jvm().pid_text() + "," + peer.jvm().pid_text(), "-e", "http", "-e", "wall"}};
  server_->ask({path}, 50, 2);
  recorder.stop();
  const std::string address = "127.0.0.1:" + std::to_string(peer.port());
  EXPECT_THAT(first_finding(recorder, "slow-peer", "workloads.Troubles.askPeer"),
              HasSubstr(address));
  const Stacks waits =
      recorder.weights({"--follow", "--where", "state=sleeping"}).with("*Troubles.askPeer");
  EXPECT_SHARE(waits.with_in_order(
                   {"[peer " + address + "]", "[waits for pool-*]", "*WebShop.slow", "[timer]"}),
               waits, 60);
}

TEST_F(Cause, AnExhaustedPoolOfConnectionsComesFirst) {
  start("tomcat");
  Recorder recorder = record();
  server_->ask({"/borrow"}, 15, 8);
  recorder.stop();
  EXPECT_THAT(first_finding(recorder, "exhausted-pool", "workloads.Troubles.runQuery"),
              HasSubstr("wait in workloads.Troubles.borrow"));
}

TEST_F(Cause, AnExhaustedPoolOfThreadsComesFirst) {
  start("jdk");
  Recorder recorder = record();
  server_->ask({"/pooled/price"}, 30, 8);
  recorder.stop();
  EXPECT_THAT(first_finding(recorder, "exhausted-pool", "workloads.Troubles.price"),
              HasSubstr("the pool member-*"));
  const nlohmann::json route = json_report(recorder.file()).at("routes").at(0);
  EXPECT_LT(route.at("waiting_ns").get<double>(), 1.05 * route.at("total_ns").get<double>());
}

TEST_F(Cause, AThrottledCgroupComesFirst) {
  const bool is_v1 = !cgroup_mount(CgroupVersion::kV1).empty();
  const TempCgroup cgroup{is_v1 ? CgroupVersion::kV1 : CgroupVersion::kV2};
  start("jdk");
  server_->ask({"/orders/1"}, 5, 4);
  cgroup.add(server_->jvm().pid());
  ASSERT_TRUE(std::ofstream{cgroup.directory() + (is_v1 ? "/cpu.cfs_quota_us" : "/cpu.max")}
              << 20'000 << std::flush);
  Recorder recorder = record();
  server_->ask({"/orders/1"}, 16, 4);
  recorder.stop();
  first_finding(recorder, "throttled", "workloads.WebShop.orders");
  server_.reset();
}

TEST_F(Cause, AThreadThatIsLateForSafepointsComesFirst) {
  start("jdk", {"-XX:+UseSerialGC", "-Xbatch"});
  server_->ask({"/warm", "/dump"}, 10);
  for (const Command& events : {Command{"-e", "cpu"}, Command{"-e", "http", "-e", "wall"}}) {
    Recorder recorder = record(events);
    auto late = std::async(std::launch::async, [&] { server_->ask({"/late"}, 3); });
    while (late.wait_for(std::chrono::seconds{0}) != std::future_status::ready)
      server_->ask({"/dump"}, 1);
    recorder.stop();
    first_finding(recorder, "late-thread", "workloads.Troubles.sumWithoutPolls");
    const nlohmann::json pause =
        json_report(recorder.file()).at("jvms").at(0).at("long_pauses").at(0);
    EXPECT_GT(pause.at("causes_s").at("late_thread").get<double>(),
              0.8 * pause.at("duration_s").get<double>())
        << pause;
  }
}

TEST_F(Cause, APinnedCarrierComesFirst) {
  SKIP_UNLESS(find_jdk(21) != nullptr, "needs JDK 21");
  start("virtual");
  Recorder recorder = record();
  server_->ask({"/pinned"}, 15, 8);
  recorder.stop();
  EXPECT_THAT(first_finding(recorder, "pinned-carrier", "workloads.Troubles.holdMonitor"),
              ::testing::StartsWith("workloads.Troubles.holdMonitor pins"));
}

struct Healthy : Cause, ::testing::WithParamInterface<std::string> {};

TEST_P(Healthy, ServerHasNoneOfThemAndHasItsEntry) {
  SKIP_UNLESS(GetParam() != "virtual" || !installed_jdks(21).empty(), "needs JDK 21");
  start(GetParam());
  Recorder recorder = record();
  server_->ask({"/cart", "/slow", "/pooled/tax"}, 30, 2);
  recorder.stop();
  const nlohmann::json findings = findings_of(recorder.file());
  for (const char* rule :
       {"slow-peer", "exhausted-pool", "throttled", "late-thread", "pinned-carrier", "deadlock"}) {
    EXPECT_FALSE(findings.contains(rule)) << findings.dump(2);
  }
  const std::map<std::string, std::string> entries{{"tomcat", "TomcatShop$Servlet.service"},
                                                   {"netty", "NettyShop$Handler.channelRead0"}};
  const Stacks slow =
      recorder.stacks({"-e", "wall", "--by", "entry"}).complete().with("*WebShop.slow");
  EXPECT_SHARE(slow.rooted_at(entries.contains(GetParam()) ? entries.at(GetParam())
                                                           : "workloads.WebShop.handle"),
               slow, 100);
}

INSTANTIATE_TEST_SUITE_P(, Healthy, ::testing::Values("tomcat", "netty", "jdk", "virtual"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jvmbpf::test
