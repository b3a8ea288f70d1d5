// `watch` itself, with receivers that fail.
#include <gmock/gmock.h>

#include <iostream>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "tests/e2e/live.h"
#include "tests/push/loopback_receiver.h"
#include "tests/support/must.h"
#include "tests/support/watcher.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class WatchPushing : public LiveTest {
 protected:
  void SetUp() override {
    SKIP_UNLESS(has_reference_protobuf(), "needs protobuf-compiler and python3-protobuf");
    LiveTest::SetUp();
  }

  [[nodiscard]] Command options() const {
    return {"-p", busy_.pid_text(), "--every", "1", "--metrics", scratch_ / "health.prom"};
  }

  [[nodiscard]] std::uint64_t metric(const std::string& name) const {
    const std::string text = must(read_file(scratch_ / "health.prom"));
    const std::string start = "\njvmbpf_" + name + " ";
    return std::stoull(text.substr(text.find(start)).substr(start.size()));
  }

  // As LoopbackReceiver::totals().
  [[nodiscard]] std::map<Nanos, std::int64_t> recorded_totals() const {
    std::map<Nanos, std::int64_t> totals;
    for (const std::string& file : finished_files(files_)) {
      const Profile profile = must(load_profile({file}));
      for (const Sample& sample : profile.samples) {
        totals[profile.info.start_unix_time / kMillisecond] += sample.weight;
      }
    }
    return totals;
  }

  TempDir scratch_;
  std::string files_ = scratch_ / "files";
  Child busy_ = start_ready(native_workload("spin", 600));
};

TEST_F(WatchPushing, EveryIntervalArrivesOnceAfterAnOutageAKillAnd429And503) {
  const char* seconds = std::getenv("JVMBPF_OUTAGE_SECONDS");
  const Nanos outage_end = now() + (seconds ? std::stoi(seconds) : 0) * kSecond;
  const LoopbackReceiver pyroscope, otlp;
  const Command arguments = options() + Command{"--pyroscope", pyroscope.url(), "--otlp",
                                                otlp.url(),    "--label",       "region=eu"};
  {
    Watch killed{files_, arguments};
    killed.wait_for_log("pyroscope: cannot upload");
    killed.wait_for_log("otlp: cannot upload");
  }
  Watch watch{files_, arguments};
  wait_until([&] { return metric("upload_backlog_files") >= 2; }, "a backlog");
  std::this_thread::sleep_for(std::chrono::nanoseconds{outage_end - now()});
  pyroscope.answer("429:1 200 503 200");
  otlp.answer("429:1 200 503 200");
  wait_until([&] { return metric("upload_backlog_files") == 0; }, "the backlog to go");
  const std::string log = watch.stop().err;

  const auto recorded = recorded_totals();
  EXPECT_GE(recorded.size(), 3U);
  EXPECT_EQ(pyroscope.totals(), recorded);
  EXPECT_EQ(otlp.totals(), recorded);
  EXPECT_THAT(otlp.samples().at(0).labels, HasSubstr("region=eu,service.name=native_workload"));
  EXPECT_EQ(metric("upload_lost_files_total"), 0U);
  EXPECT_THAT(log, AllOf(HasSubstr("otlp: the receiver answers again"), Not(HasSubstr("left"))));
  std::cout << recorded.size() << " intervals. The log:\n" << log;
}

TEST_F(WatchPushing, AHungProxyHoldsUpNeitherSamplingNorTheEnd) {
  const LoopbackReceiver proxy, unreached;
  proxy.answer("hang");
  Watch watch{
      files_,
      options() + Command{"--otlp", unreached.url() + "/", "--tenant", "a", "--keep", "0.9"},
      {"env", "no_proxy=", "NO_PROXY=", "http_proxy=" + proxy.url(),
       "JVMBPF_OTLP_HEADERS=Authorization: Bearer hush"}};
  proxy.wait_for_requests(1);
  const SeenRequest request = proxy.requests().front();
  EXPECT_EQ(request.target, unreached.url() + "/v1development/profiles");
  EXPECT_THAT(request.headers, HasSubstr("X-Scope-OrgID: a|Authorization: Bearer hush"));

  const std::uint64_t samples = metric("samples_total");
  // Well before the request would time out.
  wait_until([&] { return metric("samples_total") > samples; }, "more samples", 20 * kSecond);
  watch.wait_for_files(1);  // The file that is being sent is then older than --keep.
  const Nanos stopped = now();
  EXPECT_THAT(watch.stop().err,
              AllOf(HasSubstr("deleted before upload"), HasSubstr("left for the next start"),
                    Not(HasSubstr("hush"))));
  EXPECT_LT(now() - stopped, 10 * kSecond);
}

TEST(PushOptions, MistakesAreRefusedWithoutQuotingSecrets) {
  const TempDir scratch;
  const std::string url = "http://127.0.0.1:9";
  const std::vector<std::pair<Command, std::string>> mistakes{
      {{"--otlp", "127.0.0.1:9"}, "begins with http://"},
      {{"--pyroscope", "http://me:hush@127.0.0.1:9"}, "JVMBPF_PYROSCOPE_HEADERS"},
      {{"--otlp", url, "--otlp-headers", scratch.write("bare", "\nhush")}, "line 2 of"},
      {{"--otlp", url, "--otlp-headers", scratch / "absent"}, "No such file"},
      {{"--otlp", url, "--ca-file", scratch / "absent"}, "No such file"},
      {{"--otlp", url, "--label", "__name__=x"}, "KEY=VALUE"},
      {{"--otlp", url, "--label", "zone="}, "needs a value"},
      {{"--otlp", url, "--tenant", "a\nb"}, "--tenant"},
      {{"--label", "zone=b"}, "add --pyroscope URL"}};
  for (const auto& [words, message] : mistakes) {
    const Outcome outcome =
        run_jvmbpf(Command{"watch", "--dir", scratch / "files"} + words + Command{"true"});
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(message), Not(HasSubstr("hush"))));
  }
}

}  // namespace
}  // namespace jvmbpf::test
