// Uploads of made-up files, which need no root.
#include "userspace/push/uploads.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <mutex>

#include "base/clock.h"
#include "tests/push/loopback_receiver.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "userspace/formats/recording/recording_writer.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

const Process kShop{.name = "shop.Main",
                    .cgroup = "/kubepods/pod0123abcd-0000-4000-8000-0123456789ab/c0ffee",
                    .container = "app",
                    .pod = "shop-1",
                    .pod_namespace = "eu",
                    .container_id = "c0ffee"};

struct MadeUpSample {
  std::vector<std::string> root_first{"main", "work"};
  std::uint64_t weight = 10;
  Process process = kShop;
  Event event{"cpu", "ns", 10, Quantity::kCpuTime};
  std::string cut{};
};

const std::vector<MadeUpSample> kMixedSamples{
    {},
    {.weight = 5},
    {{"bad\xff\n"},
     7,
     {.name = "kworker/3:1-events"},
     {"cpu", "ns", 10, Quantity::kCpuTime},
     "no unwind table"},
    {{"main", "long[]"}, 4096, kShop, {"alloc", "bytes", 0, Quantity::kAllocatedHeap}},
    {{"main"}, 3, kShop, {"page-faults", "count"}}};

std::vector<std::string> described(const std::vector<SeenSample>& samples) {
  std::vector<std::string> lines;
  for (const SeenSample& each : samples) {
    lines.push_back(each.type + " " + each.labels + " " + each.stack + " " +
                    std::to_string(each.value));
  }
  return lines;
}

class Uploading : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS(has_reference_protobuf(), "needs protobuf-compiler and python3-protobuf");
    receiver_.emplace();
  }

  // The next second's file.
  HistoryFile write(const std::vector<MadeUpSample>& samples = {{}}) {
    const HistoryFile file = HistoryFile::named_for(next_start_ += kSecond, kSecond);
    std::string bytes;
    FrameTable frames;
    const auto keep = [&](std::string_view more) {
      bytes += more;
      return Result<void>{};
    };
    auto writer = must(RecordingWriter::create({file.start, "", "", "node7"}, frames, keep));
    std::map<std::string, EventId> events;
    std::map<std::string, ThreadId> threads;
    for (const auto& [names, weight, process, event, cut] : samples) {
      if (!events.contains(event.name)) events[event.name] = writer.add_event(event);
      if (!threads.contains(process.name)) {
        threads[process.name] = writer.add_thread({writer.add_process(process)});
      }
      std::vector<FrameId> stack;
      for (auto name = names.rbegin(); name != names.rend(); ++name) {
        stack.push_back(frames.intern({.name = *name}));
      }
      writer.add_sample({.event = events[event.name],
                         .thread = threads[process.name],
                         .weight = weight,
                         .cut_reason = cut,
                         .frames = stack});
      written_[file.start / kMillisecond] += static_cast<std::int64_t>(weight);
    }
    must(writer.finish(kSecond));
    directory_.write(file.name, bytes);
    return file;
  }

  void start(const PushProtocol& protocol, const Labels& labels = {}) {
    start(PushOptions{{{&protocol, receiver_->url(), {headers_file_}}}, labels, "", ca_});
  }
  void start(const PushOptions& options) {
    uploads_.reset();
    uploads_.emplace(must(Uploads::start(options, directory_.path(), 0, [this](auto line) {
      const std::lock_guard lock{mutex_};
      log_.append(line) += '\n';
    })));
  }

  void drain() {
    wait_until([&] { return uploads_->tally().backlog_files == 0; }, "the uploads");
  }
  std::string log() {
    const std::lock_guard lock{mutex_};
    return log_;
  }
  void wait_for_log(const std::string& text) {
    wait_until([&] { return times_in(log(), text) > 0; }, text);
  }

  TempDir directory_;
  Nanos next_start_ = now(CLOCK_REALTIME) - 60 * kSecond;
  std::map<Nanos, std::int64_t> written_;  // As LoopbackReceiver::totals().
  std::string headers_file_, ca_;
  std::mutex mutex_;
  std::string log_;
  std::optional<LoopbackReceiver> receiver_;
  std::optional<Uploads> uploads_;
};

TEST_F(Uploading, PyroscopeGetsItsOwnTypesAndLabels) {
  write(kMixedSamples);
  receiver_->answer("200");
  start(pyroscope_protocol(), {{"cloud.zone", "b"}, {"host", "edge"}});
  drain();
  const std::string cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds ";
  const std::string shop =
      "cloud_zone=b,container=app,host=edge,namespace=eu,pod=shop-1,service_name=shop ";
  EXPECT_THAT(
      described(receiver_->samples()),
      UnorderedElementsAre(
          cpu + shop + "main;work 15",
          cpu + "cloud_zone=b,host=edge,service_name=kworker [cut: no unwind table];bad\uFFFD_ 7",
          "memory:alloc_in_new_tlab_bytes:bytes:space:bytes " + shop + "main;long[] 4096",
          "page_faults:page_faults:count:page_faults:count " + shop + "main 3"));
  EXPECT_EQ(log(), "");
}

TEST_F(Uploading, OtlpGetsWhatReportWrites) {
  const HistoryFile file = write(kMixedSamples);
  receiver_->answer("200");
  start(otlp_protocol());
  drain();
  const std::string cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds ";
  const std::string shop =
      "container.id=c0ffee,container.name=app,host.name=node7,k8s.container.name=app,"
      "k8s.namespace.name=eu,k8s.pod.name=shop-1,k8s.pod.uid=0123abcd-0000-4000-8000-0123456789ab,"
      "service.name=shop ";
  const auto expected = UnorderedElementsAre(
      cpu + shop + "main;work 15",
      cpu + "host.name=node7,service.name=kworker [cut: no unwind table];bad\uFFFD_ 7",
      "alloc:bytes:alloc:bytes " + shop + "main;long[] 4096",
      "page_faults:count:page_faults:count " + shop + "main 3");
  EXPECT_THAT(described(receiver_->samples()), expected);
  EXPECT_EQ(receiver_->requests().size(), 1U);

  const auto report = [&](const Command& view) {
    const std::string path = directory_ / "report.otlp";
    EXPECT_EQ(run_jvmbpf(Command{"report", directory_ / file.name, "-o", path} + view).status, 0);
    std::vector<SeenSample> samples;
    for (const auto& line : split_at('\n', output_of(python_script("decode.py") + Command{path}))) {
      samples.push_back(SeenSample::parse(line));
    }
    return described(samples);
  };
  EXPECT_THAT(report({}), expected);
  EXPECT_THAT(report({"-e", "cpu", "--count", "--include", "work"}),
              ElementsAre("cpu:count:cpu:count " + shop + "main;work 2"));
}

TEST_F(Uploading, ADeepStackKeepsItsLeafInPyroscope) {
  MadeUpSample deep{std::vector<std::string>(1200, "recurse")};
  deep.root_first.back() = "leaf";
  write({deep});
  receiver_->answer("200");
  start(pyroscope_protocol());
  drain();
  EXPECT_THAT(receiver_->samples().at(0).stack,
              AllOf(StartsWith("[cut: too deep];recurse;"), EndsWith(";recurse;leaf")));
}

TEST_F(Uploading, RetryAfterIsObeyedInSecondsAndAsADate) {
  write();
  receiver_->answer("429:1 503:date 200");
  start(PushOptions{
      {{&otlp_protocol(), receiver_->url()}, {&pyroscope_protocol(), receiver_->url()}}});
  drain();
  const auto requests = receiver_->requests();
  ASSERT_EQ(requests.size(), 4U);
  std::map<std::string, Nanos> waits;
  for (const SeenRequest& each : requests) waits[each.target] = each.time - waits[each.target];
  // The backoff alone would be half a second at most.
  for (const auto& [target, wait] : waits) EXPECT_GE(wait, kSecond) << target;
}

TEST_F(Uploading, OtlpRetriesNeither500NorAPartialSuccess) {
  for (int file = 0; file < 3; ++file) write();
  receiver_->answer("500 partial 200");
  start(otlp_protocol());
  drain();
  EXPECT_EQ(receiver_->requests().size(), 3U);
  EXPECT_EQ(uploads_->tally().refused_requests, 2U);
  EXPECT_THAT(log(), HasSubstr("HTTP 200: it rejected some profiles. not today"));
}

TEST_F(Uploading, ARestartCarriesOnInTheMiddleOfAFile) {
  write(kMixedSamples);
  write();
  receiver_->answer("200 drop 200 500");
  start(pyroscope_protocol());
  wait_for_log("HTTP 500");
  uploads_.reset();
  EXPECT_THAT(log(), HasSubstr("2 files left for the next start"));

  receiver_->answer("200");
  write();
  start(pyroscope_protocol());
  drain();
  start(pyroscope_protocol());
  EXPECT_EQ(uploads_->tally().backlog_files, 0U);
  EXPECT_EQ(receiver_->totals(), written_);
}

TEST_F(Uploading, TheFirstStartLeavesOldFilesAlone) {
  next_start_ -= 7200 * kSecond;
  write();
  written_.clear();
  next_start_ += 7200 * kSecond;
  write();
  receiver_->answer("200");
  start(otlp_protocol());
  drain();
  EXPECT_EQ(receiver_->totals(), written_);
}

TEST_F(Uploading, DeletedAndUnreadableFilesAreReportedAsLost) {
  const HistoryFile first = write();
  const HistoryFile second = write();
  directory_.write(write().name, "not a recording");
  written_.clear();
  write();
  start(otlp_protocol());
  wait_for_log("cannot upload");
  std::filesystem::remove(directory_ / first.name);
  wait_for_log("lost 1 file, deleted before upload, from " + first.name);
  uploads_.reset();

  std::filesystem::remove(directory_ / second.name);
  receiver_->answer("200");
  start(otlp_protocol());
  drain();
  EXPECT_THAT(log(), AllOf(HasSubstr("from " + second.name), HasSubstr("can't be read")));
  EXPECT_EQ(uploads_->tally().lost_files, 2U);
  EXPECT_EQ(receiver_->totals(), written_);
}

TEST_F(Uploading, CredentialsAreReadAgainAndNeverLogged) {
  headers_file_ = directory_.write("headers", "# A comment\r\nAuthorization: Bearer expired1\r\n");
  write();
  receiver_->answer("401 200");
  start(otlp_protocol());
  drain();
  directory_.write("headers", "Authorization: Bearer renewed2");
  uploads_->add(write());
  drain();
  EXPECT_THAT(receiver_->requests().at(0).headers, HasSubstr("Authorization: Bearer expired1|"));
  EXPECT_THAT(receiver_->requests().at(1).headers, HasSubstr("Authorization: Bearer renewed2|"));
  EXPECT_THAT(log(), AllOf(HasSubstr("HTTP 401: not today, ***"), Not(HasSubstr("expired1"))));
}

TEST_F(Uploading, TlsNeedsATrustedCertificate) {
  const std::string certificate = directory_ / "certificate", key = directory_ / "key";
  output_of({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
             "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key});
  receiver_.emplace(Command{certificate, key});
  receiver_->answer("200");
  write();
  start(otlp_protocol());
  wait_for_log("certificate");
  EXPECT_EQ(receiver_->requests().size(), 0U);
  ca_ = certificate;
  start(otlp_protocol());
  drain();
  EXPECT_EQ(receiver_->totals(), written_);
}

class UploadingTo : public Uploading, public ::testing::WithParamInterface<std::string> {
 protected:
  void start() { Uploading::start(GetParam() == "otlp" ? otlp_protocol() : pyroscope_protocol()); }
};

TEST_P(UploadingTo, LargeFilesAreSplitToTheLimits) {
  std::vector<MadeUpSample> many, wordy;
  for (int i = 0; i < 16'001; ++i) {
    many.push_back({{std::to_string(i / 128), std::to_string(i % 128)}});
  }
  for (int i = 0; i < 800; ++i) wordy.push_back({{std::to_string(i) + std::string(3000, 'x')}});
  write(many);
  write(wordy);
  receiver_->answer("200");
  start();
  drain();
  std::map<Nanos, std::int64_t> by_file;
  for (const auto& [time, total] : receiver_->totals()) {
    by_file[std::prev(written_.upper_bound(time))->first] += total;
  }
  EXPECT_EQ(by_file, written_);
  EXPECT_EQ(receiver_->requests().size(), 2U + 4U);
}

TEST_F(Uploading, ServicesThatALabelMakesOneAllCount) {
  write({{{"main"}, 5, {.name = "shop"}}, {{"main"}, 7, {.name = "bank"}}});
  receiver_->answer("200");
  start(pyroscope_protocol(), {{"service", "all"}});
  drain();
  EXPECT_THAT(receiver_->totals(),
              ElementsAre(testing::Pair(testing::_, 7), testing::Pair(testing::_, 5)));
}

TEST_P(UploadingTo, A400IsLoggedOnceAndNotRetried) {
  for (int file = 0; file < 3; ++file) write();
  receiver_->answer("400 400 200");
  start();
  drain();
  EXPECT_EQ(receiver_->requests().size(), 3U);
  EXPECT_THAT(receiver_->totals(), ElementsAre(*written_.rbegin()));
  EXPECT_THAT(split_at('\n', log()), ElementsAre(HasSubstr("(HTTP 400: not today, stranger)")));
  EXPECT_EQ(uploads_->tally().refused_requests, 2U);
}

INSTANTIATE_TEST_SUITE_P(Each, UploadingTo, ::testing::Values("pyroscope", "otlp"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jvmbpf::test
