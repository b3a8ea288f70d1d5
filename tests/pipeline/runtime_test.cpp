// A runtime other than HotSpot needs only the Runtime interface and a row.
#include <gmock/gmock.h>

#include "tests/pipeline/script.h"
#include "userspace/resolver/resolver.h"
#include "userspace/sources/record_buffer.h"

namespace jvmbpf::test {
namespace {

class ToyRuntime final : public Runtime {
 public:
  explicit ToyRuntime(FrameTable& frames) : frames_(frames) {}

  bool begin_round(std::uint64_t /*round*/) override { return false; }
  void fill(process_entry& /*entry*/) const override {}
  void name(const raw_frame& frame, const sample_record& /*sample*/,
            std::vector<FrameId>& out) override {
    out.push_back(frames_.intern({.name = "toy.line" + std::to_string(frame.detail)}));
  }
  void describe(Process& process) const override { process.name = "toy script"; }

 private:
  FrameTable& frames_;
};

TEST(Runtimes, NameTheFramesOfJustTheProcessesThatMapTheirFile) {
  const std::vector<raw_frame> interpreted{{0, FRAME_INTERPRETED, 0, 7}};
  Script script;
  script.exec(kShop, "shop").map(kShop, kLow, apple).tick({.stack = {}, .callers = interpreted});
  script.exec(kBank, "bank").tick({.pid = kBank, .stack = {}, .callers = interpreted});
  ReplaySource source = script.source();
  FrameTable frames;
  MappedFiles files;
  ProcessCode code{source, files};
  const RuntimeKind toy{[](std::string_view path) { return path.ends_with("pipeline_test"); },
                        [&](const FoundRuntime&) { return std::make_unique<ToyRuntime>(frames); }};
  SampledProcesses processes{source, code, {toy}, 0};
  Resolver resolver{processes, code, {}, frames};
  SampleTaker event;
  resolver.add_event(event);

  RecordBuffer records;
  source.read(SIZE_MAX, [&](auto record) { records.add(record); });
  Batch batch;
  resolver.resolve(records.samples(), batch);

  std::vector<std::string> names;
  for (const Batch::ProcessUpdate& update : batch.processes) names.push_back(update.process.name);
  for (const StagedSample& sample : batch.samples) {
    names.emplace_back(frames[static_cast<FrameId>(sample.sites.at(0).value)].name);
  }
  EXPECT_THAT(names, ::testing::ElementsAre("toy script", "bank", "toy.line7", "[unknown]"));
}

}  // namespace
}  // namespace jvmbpf::test
