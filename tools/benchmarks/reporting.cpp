// The time and memory that it takes to look at a large recording.
#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/must.h"
#include "tools/benchmarks/benchmarks.h"
#include "userspace/profile/recording_writer.h"

namespace jvmbpf::bench {
namespace {

// Stacks about 55 frames deep among 20,000 methods, where one sample in four is a new stack: an
// earlier one with other frames on top. So the call tree grows with the recording, as a compiler's
// does.
class MadeUpStacks {
 public:
  explicit MadeUpStacks(FrameTable& frames) {
    for (int i = 0; i < kMethods; ++i) {
      const std::string name =
          fmt::format("com.example.part{}.Class{}.method{}", i % 40, i / 10, i);
      frames.intern(
          {.name = name, .line = static_cast<std::uint32_t>(i % 500), .kind = FrameKind::kC2});
    }
    seen_.emplace_back(55);
    for (FrameId& frame : seen_.front()) frame = any_method();
  }

  // Leaf first.
  const std::vector<FrameId>& next() {
    const std::size_t earlier = random_() % seen_.size();
    if (random_() % 4 != 0) return seen_[earlier];
    auto stack = seen_[earlier];
    for (auto top = 1 + random_() % 8; top > 0; --top) stack[top - 1] = any_method();
    return seen_.emplace_back(std::move(stack));
  }

 private:
  static constexpr int kMethods = 20'000;
  FrameId any_method() { return static_cast<FrameId>(random_() % kMethods); }

  std::mt19937 random_{1};
  std::vector<std::vector<FrameId>> seen_;
};

void write_made_up_recording(const std::string& path, int samples) {
  constexpr int kSamplesPerSecond = 10'000;
  FrameTable frames;
  MadeUpStacks stacks{frames};
  std::ofstream file{path, std::ios::binary};
  file.exceptions(std::ios::failbit | std::ios::badbit);
  auto writer = must(RecordingWriter::create({.cpus = 10}, frames, [&](std::string_view bytes) {
    file << bytes;
    return Result<void>{};
  }));
  const EventId event = writer.add_event({"cpu", "ns", kMillisecond});
  const ProcessId process = writer.add_process({.pid = Pid{100}, .name = "com.example.Main"});
  std::vector<ThreadId> threads;
  for (std::uint32_t i = 0; i < 10; ++i) {
    threads.push_back(writer.add_thread({process, Pid{101 + i}, fmt::format("worker-{}", i)}));
  }
  Nanos time = 0;
  for (int i = 1; i <= samples; ++i) {
    time += kSecond / kSamplesPerSecond;
    writer.add_sample({.event = event,
                       .thread = threads[i % threads.size()],
                       .time = time,
                       .weight = kMillisecond,
                       .frames = stacks.next()});
    if (i % kSamplesPerSecond == 0) must(writer.flush(time));
  }
  must(writer.finish(time));
}

}  // namespace

void report_speed(Effort effort, Results& results) {
  constexpr int kMillion = 1'000'000;
  const int fewer = effort.quick ? kMillion / 10 : kMillion;
  const int more = 10 * fewer;
  const TempDir directory;
  const auto file = [&](int samples) { return directory / fmt::format("{}.data", samples); };
  const auto row = [](const char* cost, int samples) {
    return fmt::format("{} for {} samples", cost, samples);
  };
  for (const int samples : {fewer, more}) write_made_up_recording(file(samples), samples);

  for (int round = 0; round < effort.rounds(3); ++round) {
    for (const int samples : {fewer, more}) {
      const std::string costs =
          output_of({"time", "-o", "/dev/stdout", "-f", "seconds=%e kilobytes=%M", jvmbpf_program(),
                     "report", file(samples), "-o", directory / "flame.html"});
      const auto baseline = [&](const char* cost) {
        return samples == more ? row(cost, fewer) : "";
      };
      results.add({row("time", samples), sum_after(costs, "seconds="), "s", {}, baseline("time")});
      results.add({row("memory", samples),
                   sum_after(costs, "kilobytes=") * 1024 / kMegabyte,
                   "MB",
                   {},
                   baseline("memory")});
    }
  }
  results.require_at_most(row("time", kMillion), 2);
  results.require_at_most(row("memory", kMillion), 300);
  for (const char* cost : {"time", "memory"}) {
    results.require_at_most(fmt::format("the growth of {} with ten times the samples", cost),
                            results.ratio(row(cost, more)), 10);
  }
}

// The script names each figure's unit in its key.
void viewer_speed(Effort effort, Results& results) {
  for (int round = 0; round < effort.rounds(3); ++round) {
    const auto figures =
        nlohmann::json::parse(output_of({source_path("tools/benchmarks/viewer"), build_path("")}))
            .flatten();
    for (const auto& [name, value] : figures.items()) {
      if (value.is_number()) results.add({name.substr(1), value.get<double>(), ""});
    }
  }
}

}  // namespace jvmbpf::bench
