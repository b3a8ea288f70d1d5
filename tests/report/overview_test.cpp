// What the text report leads with.

#include <nlohmann/json.hpp>

#include "tests/report/made_waits.h"
#include "userspace/query/libraries.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Lead : public MadeWaits {
 protected:
  [[nodiscard]] std::string text(const View& view = {}) const {
    return report_of(loaded(view), "text", view);
  }
  [[nodiscard]] nlohmann::json json(const View& view = {}) const {
    return nlohmann::json::parse(report_of(loaded(view), "json", view));
  }
  // Threads that wait for a lock each, which makes a finding of each process.
  void add_contended_processes(std::uint32_t count) {
    for (std::uint32_t i = 1; i <= count; ++i) {
      const std::string name = "locked-" + std::to_string(i);
      made_.processes.push_back({.pid = Pid{100 + i}, .name = name, .jvm = JvmInfo{}});
      made_.threads.push_back({ProcessId{i}, Pid{100 + i}, name});
      for (Nanos at = 0; at < 2000; at += 20)
        wait(name, "org.h2.Db.lock", at, at + 10, {by("", at, at + 10, WakerKind::kLockHolder)});
    }
  }
};

TEST_F(Lead, OwnCodeComesByTotalWithItsLineAndCallee) {
  const std::string served = "java.lang.Thread.run;org.apache.Valve.invoke;shop.Api.get:3;";
  ticks("http-1", served + "shop.Cart.total:12;shop.Tax.of:7;java.lang.String.format", 0, 500);
  ticks("http-1", served + "shop.Cart.total:12;shop.Tax.of:8", 500, 600);
  ticks("http-2", served + "shop.Cart.total:14", 0, 200);
  ticks("GC Thread#0", "collect", 0, 200);
  EXPECT_THAT(text(), HasSubstr(R"(
  total            own  your code -> where most of it goes
  80.0%  800 ms  20.0%  shop.Cart.total:12 -> shop.Tax.of 60.0%
  60.0%  600 ms  60.0%  shop.Tax.of:7 -> java.lang.String.format 50.0%

)"));
  const nlohmann::json report = json();
  EXPECT_EQ(report.at("own_code").at(2), nlohmann::json::parse(R"({"name": "shop.Tax.of",
      "total": 600000000, "own": 600000000, "line": 7, "callee": "java.lang.String.format",
      "in_callee": 500000000})"));
  EXPECT_EQ(report.at("pools").at(0).dump(), R"({"name":"http-*","total":800000000})");
  EXPECT_EQ(report.at("entries").dump(), R"([{"name":"shop.Api.get","total":800000000}])");
  EXPECT_EQ(report.at("packages").at(0).dump(), R"({"name":"shop","total":800000000})");
}

TEST_F(Lead, ARecursiveMethodCountsOnceAtItsInnermostCall) {
  ticks("a", "shop.Tree.walk:1;shop.Tree.visit:5;shop.Tree.walk:2", 0, 100);
  EXPECT_THAT(text(), HasSubstr("100.0%  100 ms  100.0%  shop.Tree.walk:2 -> itself 100.0%\n"));
}

TEST_F(Lead, AServerStandsInWhereItIsAllThereIs) {
  ticks("a", "org.opensearch.Search.fetch:9;org.apache.lucene.index.Reader.read", 0, 1500);
  ticks("b", "org.opensearch.Write.index;org.joda.time.Clock.now", 0, 100);
  EXPECT_EQ(json().at("own_package"), "org.opensearch");
  EXPECT_THAT(text(),
              HasSubstr("org.opensearch.Search.fetch:9 -> org.apache.lucene.index.Reader.read"));
  EXPECT_EQ(json({.mine = {"org.joda"}}).at("own_code").at(0).at("name"),
            "org.joda.time.Clock.now");
  ticks("b", "org.opensearch.Write.index;shop.Plugin.run", 100, 200);
  EXPECT_EQ(json().at("own_package"), nullptr);
  EXPECT_EQ(json().at("own_code").size(), 1U);
}

TEST_F(Lead, AWaitIsNamedAndItsStackKeepsTheUsersFrames) {
  std::string frames = "java.lang.Thread.run;shop.Filter.doFilter";
  for (int i = 0; i < 30; ++i) frames += ";org.apache.catalina.Valve.invoke";
  frames +=
      ";shop.Cart.price:44;java.util.concurrent.FutureTask.get;java.util.concurrent.locks."
      "LockSupport.park";
  for (int i = 0; i < 25; ++i) frames += ";futex";
  wait("http-1", frames, 0, 1000, {by("pool-7", 0, 1000)});
  wait("pool-8", "java.util.concurrent.ThreadPoolExecutor.getTask", 0, 2000);
  EXPECT_THAT(text(), HasSubstr("100.0%  1.00 s  a future from pool-*, in shop.Cart.price:44\n"));
  EXPECT_THAT(text(), HasSubstr(R"(
Stack with 100.0% (1.00 s): waits for a future from pool-*, in shop.Cart.price:44
  futex
  futex
  futex
    ... 22 frames in the kernel
  java.util.concurrent.locks.LockSupport.park
  java.util.concurrent.FutureTask.get
  shop.Cart.price
    ... 30 frames in org.apache.catalina
  shop.Filter.doFilter
  java.lang.Thread.run
  shop
)"));
  EXPECT_EQ(json().at("idle"), 2 * kSecond);
  EXPECT_EQ(json({.only = KeptFrames::kMine}).at("waits"), json().at("waits"));
}

TEST_F(Lead, FindingsLeaveRoomForTheUsersCode) {
  add_contended_processes(7);
  for (Nanos i = 0; i < 12; ++i)
    ticks("a", "shop.Cart.step" + std::to_string(i), 100 * i, 100 * i + 100);
  ticks("a", "shop.Cart.hottest", 1200, 2000);
  const std::vector<std::string> lines = absl::StrSplit(text(), '\n');
  EXPECT_EQ(lines.at(0), "Findings");
  EXPECT_THAT(std::vector(lines.begin(), lines.begin() + 25),
              testing::Contains(HasSubstr("shop.Cart.hottest ->")));
  EXPECT_THAT(text(), testing::ContainsRegex("more, below\n.*More findings\n.*  7\\. "));
}

TEST_F(Lead, RecordEndsWithTheTopFindingsOfABoundedPart) {
  add_contended_processes(5);
  const auto ending = [&](std::size_t most) {
    return must(
        write_to_string([&](Output& out) { return write_top_findings(loaded(), out, most); }));
  };
  EXPECT_THAT(ending(500),
              testing::AllOf(HasSubstr("Findings\n  1. "), HasSubstr("1.00 s in 2.00 s"),
                             HasSubstr("has 2 more"), Not(HasSubstr("  4. "))));
  EXPECT_THAT(ending(250), testing::AllOf(HasSubstr("Findings of the last 1.00 s\n"),
                                          HasSubstr("500 ms in 1.00 s")));
}

TEST(TopPackage, TellsOneProductFromAnother) {
  EXPECT_EQ(top_package("org.apache.lucene.index.Reader.read"), "org.apache.lucene");
  EXPECT_EQ(top_package("io.netty.channel.Loop.run"), "io.netty");
  EXPECT_EQ(top_package("com.acme.shop.cart.Cart.add"), "com.acme.shop");
  EXPECT_EQ(top_package("shop.Cart.add"), "shop");
  EXPECT_EQ(top_package("Cart.add"), "");
  EXPECT_EQ(top_package("add"), "");
}

}  // namespace
}  // namespace jvmbpf::test
