// Real servers that were running before the recording.
#include <gmock/gmock.h>
#include <sched.h>

#include <future>

#include "tests/report/findings_of.h"
#include "tests/support/jdk.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/shop_server.h"
#include "tests/support/skip.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

nlohmann::json routes_of(const Recorder& recorder, const std::string& view = "") {
  auto by_name = nlohmann::json::object();
  const nlohmann::json report = json_report(recorder.file(), view);
  for (const auto& route : report.at("routes")) by_name[route.at("route")] = route;
  return by_name;
}

class Server : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    REQUIRE_BPF();
    SKIP_UNLESS(GetParam() != "virtual" || !installed_jdks(21).empty(), "needs JDK 21");
    server_.emplace(GetParam());
    server_->ask({"/"}, 20);
  }
  [[nodiscard]] Recorder record(const Command& options) const {
    return Recorder{Command{"-p", server_->jvm().pid_text(), "-e", "http"} + options};
  }

  std::optional<ShopServer> server_;
};
struct ServerWithThreads : Server {};

TEST_P(Server, SplitsItsCpuTimeByRoute) {
  Recorder recorder = record({"-e", "cpu", "-F", "999"});
  server_->ask({"/orders/17", "/cart"}, 200, 2);
  recorder.stop();
  const Stacks work = recorder.stacks({"-e", "cpu", "--by", "request"}).with("*WebShop.work");
  const Stacks orders = work.rooted_at("GET /orders/{id}"), cart = work.rooted_at("GET /cart");
  EXPECT_NEAR(percent(orders, work), 75, 4) << work;
  EXPECT_NEAR(percent(cart, work), 25, 4) << work;
  EXPECT_EQ(orders.with("*WebShop.cart").total() + cart.with("*WebShop.orders").total(), 0);
  const nlohmann::json routes = routes_of(recorder);
  EXPECT_EQ(routes["GET /orders/{id}"]["count"], 400) << routes;
  EXPECT_EQ(routes["GET /cart"]["count"], 400);
  EXPECT_GT(routes["GET /orders/{id}"]["cpu_ns"], routes["GET /cart"]["cpu_ns"]);
}

TEST_P(ServerWithThreads, ShowsWhatTheRequestOfOneTraceWaitedFor) {
  const std::string trace = "4bf92f3577b34da6a3ce929d0e0e4736";
  Recorder recorder = record({"-e", "wall"});
  server_->ask({"/slow"}, 10);
  server_->ask({"/slow/7", "/large"}, 10, 1,
               "traceparent: 00-" + trace + "-00f067aa0ba902b7-01\r\n");
  recorder.stop();
  const nlohmann::json routes = routes_of(recorder, "--where trace=" + trace);
  ASSERT_EQ(routes.size(), 2) << routes;
  EXPECT_EQ(routes["GET /slow/{id}"]["count"], 10);
  EXPECT_EQ(routes["GET /large"]["count"], 10);
  const Stacks slow = recorder.stacks({"--during", "GET /slow*", "--slower-than", "19ms"});
  EXPECT_GT(slow.with("*WebShop.slow").total(), 0) << slow;
  EXPECT_EQ(slow.with("*.getTask").total() + slow.with("*NioEventLoop.select").total(), 0);
}

TEST_P(ServerWithThreads, KeepsEachWaitWithItsRequestAtALowFrequency) {
  Recorder recorder = record({"-e", "wall", "-F", "9"});
  server_->ask({"/slow", "/orders/1", "/orders/2"}, 60);
  recorder.stop();
  const Stacks slow =
      recorder.stacks({"-e", "wall", "--by", "request"}).complete().with("*WebShop.slow");
  EXPECT_SHARE(slow.rooted_at("GET /slow"), slow, 100);
}

// `tools/bench percentiles` has the 99th, which one late wake-up of a client decides.
TEST_P(ServerWithThreads, HasTheLatencyThatItsClientsSaw) {
  Recorder recorder = record({});
  // A client that waits for a CPU reads its reply late. Their threads inherit this one's policy.
  const auto ask_in_real_time = [&] {
    const sched_param priority{.sched_priority = 1};
    EXPECT_EQ(::sched_setscheduler(0, SCHED_RR, &priority), 0);
    return server_->ask({"/slow"}, 10, 12);
  };
  const std::vector<Nanos> seen = std::async(std::launch::async, ask_in_real_time).get();
  recorder.stop();
  const nlohmann::json route = routes_of(recorder).at("GET /slow");
  EXPECT_EQ(route["count"], seen.size());
  const auto median = static_cast<double>(seen[seen.size() / 2 - 1]);
  EXPECT_NEAR(route["p50_ns"], median, 0.05 * median);
}

TEST_P(ServerWithThreads, IsFoundToHaveNoFreeWorker) {
  Recorder recorder = record({});
  server_->ask({"/slow", "/cart"}, 5, 12);
  recorder.stop();
  const nlohmann::json finding = findings_of(recorder.file()).at("unread-requests");
  EXPECT_THAT(finding.at("evidence").get<std::string>(), HasSubstr("and GET /slow took"));
}

TEST_P(Server, LeavesNoSecretInTheRecording) {
  Recorder recorder = record({"-e", "wall"});
  server_->ask({"/a?token=/SECRET", "/b;jsessionid=SECRET/c"}, 1, 1,
               "Authorization: SECRET\r\nContent-Length: 24\r\n\r\nGET /SECRET HTTP/1.1\r\n");
  recorder.stop();
  const nlohmann::json routes = routes_of(recorder);
  EXPECT_EQ(routes.at("GET /a").at("count"), 1);
  EXPECT_EQ(routes.at("GET /b/c").at("count"), 1);
  const Profile profile = must(load_profile({recorder.file()}));
  std::string text;
  for (std::uint32_t id = 0; id < profile.frames.size(); ++id)
    text += profile.frames[FrameId{id}].name;
  for (const Span& span : profile.spans) text += span.name + ::testing::PrintToString(span.details);
  EXPECT_THAT(text, ::testing::Not(HasSubstr("SECRET")));
}

const auto kServerName = [](const auto& test) { return test.param; };
INSTANTIATE_TEST_SUITE_P(, Server, ::testing::Values("tomcat", "netty", "jdk", "virtual"),
                         kServerName);
INSTANTIATE_TEST_SUITE_P(, ServerWithThreads, ::testing::Values("tomcat", "netty", "jdk"),
                         kServerName);

struct ServerWithVirtualThreads : Server {};

TEST_P(ServerWithVirtualThreads, KeepsWorkAndWaitsWithTheirRequestFromCarrierToCarrier) {
  Recorder recorder = record({"-e", "wall", "-F", "999"});
  server_->ask({"/turns", "/slow"}, 30, 4);
  recorder.stop();
  EXPECT_EQ(routes_of(recorder)["GET /turns"]["count"], 120);
  const Stacks all = recorder.stacks({"-e", "wall", "--by", "request"}).complete();
  const Stacks turns = all.with("*WebShop.takeTurns"),
               parked = all.with("*WebShop.slow").with_leaf("*Continuation.yield0");
  // JDK 21 calls a thread its carrier while it sets a timer, and that has no request.
  const Stacks own = turns.minus(turns.with("*.VirtualThread.parkNanos").rooted_at("[unknown]"));
  EXPECT_SHARE(own.rooted_at("GET /turns"), own, 100);
  EXPECT_SHARE(parked.rooted_at("GET /slow"), parked, 100);
  const Stacks during = recorder.stacks({"--during", "GET /slow", "--slower-than", "19ms"});
  EXPECT_EQ(during.with("*WebShop.slow").with_leaf("*Continuation.yield0").total(), parked.total());
  EXPECT_EQ(during.with("*WebShop.takeTurns").total(), 0);
}

INSTANTIATE_TEST_SUITE_P(, ServerWithVirtualThreads, ::testing::Values("virtual"), kServerName);

}  // namespace
}  // namespace jvmbpf::test
