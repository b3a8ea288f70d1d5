// The text report of a real server under load. tools/servers has larger ones.
#include <gmock/gmock.h>

#include "tests/e2e/live.h"
#include "tests/report/findings_of.h"
#include "tests/support/recorder.h"
#include "tests/support/shop_server.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;

class FirstScreen : public LiveTest {
 protected:
  static std::string first_lines(const Recorder& recorder, const std::string& event) {
    return output_of({"sh", "-c", R"("$0" report "$1" -e "$2" | sed -n 1,25p)", jvmbpf_program(),
                      recorder.file(), event});
  }
};

TEST_F(FirstScreen, OfTomcatNamesThePlantedMethodsAndOnlyIdleTimeIsDropped) {
  const ShopServer server{"tomcat", {"-Dworkers=8"}};
  server.ask({"/orders", "/borrow", "/pooled/tax"}, 1, 8);
  Recorder busy{{"-p", server.jvm().pid_text()}};
  server.ask({"/orders", "/", "/cart"}, 20, 2);
  busy.stop();
  EXPECT_THAT(first_lines(busy, "cpu"), ContainsRegex("workloads.WebShop.spin:[0-9]+ -> "));

  // Without `http`, which would tell the requests' waits from the others.
  Recorder recorder{{"-p", server.jvm().pid_text(), "-e", "wall"}};
  server.ask({"/pooled/tax"}, 2, 8);
  server.ask({"/borrow"}, 12, 8);
  EXPECT_THAT(recorder.stop().out, ContainsRegex("Troubles.borrow.*\nFindings\n.*Troubles.borrow"));
  EXPECT_THAT(first_lines(recorder, "wall"),
              ContainsRegex("workloads.Troubles.borrow:[0-9]+ -> [a-z.]*Semaphore.acquire"));
  const nlohmann::json wait = json_report(recorder.file(), "-e wall").at("waits");
  EXPECT_THAT(
      wait.dump(),
      ContainsRegex(
          R"("site":"workloads.Troubles.borrow:[0-9]+","total":[0-9]+,"waits_for":"a permit")"));

  const Command asleep{"-e", "wall", "--where", "state=sleeping", "--by", "none"};
  const Stacks all = recorder.weights(asleep),
               kept = recorder.weights(asleep + Command{"--no-idle"});
  const char* in_request = "org.apache.coyote.http11.Http11Processor.service";
  EXPECT_GT(all.with(in_request).total(), 0);
  EXPECT_EQ(kept.with(in_request).total(), all.with(in_request).total());
  for (const char* loop :
       {"*NioEndpoint.serverSocketAccept", "*SelectorImpl.select", "*StandardServer.await"}) {
    EXPECT_GT(all.with(loop).total(), 0) << loop;
    // One that wakes during a safepoint waits for the JVM, and is rightly not idle then.
    const Stacks left = kept.with(loop);
    EXPECT_EQ(left.minus(left.with("Safepoint*")).total(), 0) << left;
  }
}

}  // namespace
}  // namespace jvmbpf::test
