// Usage: large_recording [SAMPLES] > FILE
// A made-up minute of a busy machine, with 100,000 distinct stacks about 40 frames deep.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <random>
#include <vector>

#include "base/file.h"
#include "userspace/formats/recording/recording_writer.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kStacks = 100'000;
constexpr std::size_t kMethods = 20'000;
constexpr std::size_t kLinesPerMethod = 3;
constexpr std::size_t kProcesses = 4;
constexpr std::size_t kThreads = 200;
constexpr int kSeconds = 60;

using RootFirst = std::vector<FrameId>;

class Dice {
 public:
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  // Favours low numbers, as a profile favours its hot stacks.
  std::size_t skewed(std::size_t limit) { return below(below(limit) + 1); }

 private:
  std::mt19937_64 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is the same.
};

void make_frames(FrameTable& frames) {
  for (std::size_t method = 0; method < kMethods; ++method) {
    const std::string file = fmt::format("Service{}.java", method / 10);
    const std::string name =
        fmt::format("com.example.module{}.Service{}.handle{}", method / 500, method / 10, method);
    const auto kind = static_cast<FrameKind>(raw(FrameKind::kInterpreted) + method % 4);
    for (std::uint32_t line = 1; line <= kLinesPerMethod; ++line) {
      frames.intern({.name = name, .file = file, .line = 10 * line, .kind = kind});
    }
  }
}

// Each stack branches from an earlier one of its process, near the leaf.
std::vector<RootFirst> make_stacks(Dice& dice) {
  std::vector<RootFirst> stacks(kStacks);
  for (std::size_t i = 0; i < kStacks; ++i) {
    std::size_t more = 30;
    if (i >= kProcesses) {
      stacks[i] = stacks[dice.below(i / kProcesses) * kProcesses + i % kProcesses];
      stacks[i].resize(stacks[i].size() - dice.below(std::min<std::size_t>(stacks[i].size(), 10)));
      more = 1 + dice.below(10);
    }
    while (more-- > 0)
      stacks[i].push_back(static_cast<FrameId>(dice.below(kMethods * kLinesPerMethod)));
  }
  return stacks;
}

Result<void> write_large_recording(std::size_t samples) {
  Dice dice;
  FrameTable frames;
  make_frames(frames);
  const std::vector<RootFirst> stacks = make_stacks(dice);
  const RecordingInfo info{
      .start_unix_time = 1'800'000'000 * kSecond, .host = "large", .cpus = 256};
  TRY_VALUE(writer, RecordingWriter::create(info, frames, [](std::string_view bytes) {
              return write_all(STDOUT_FILENO, bytes);
            }));
  const std::uint64_t period = kSecond / 99;
  const EventId cpu = writer.add_event({"cpu", "ns", period, Quantity::kCpuTime});
  for (std::uint32_t i = 0; i < kProcesses; ++i) {
    writer.add_process({.pid = Pid{100 + i}, .name = fmt::format("service-{}", i)});
  }
  for (std::uint32_t i = 0; i < kThreads; ++i) {
    writer.add_thread(
        {static_cast<ProcessId>(i % kProcesses), Pid{1000 + i}, fmt::format("worker-{}", i)});
  }

  std::size_t done = 0;
  for (int second = 1; second <= kSeconds; ++second) {
    for (; done < samples * second / kSeconds; ++done) {
      // Every tenth sample takes the next stack, so that a million samples use them all.
      const std::size_t stack = done % 10 == 0 ? done / 10 % kStacks : dice.skewed(kStacks);
      const std::size_t thread =
          dice.below(kThreads / kProcesses) * kProcesses + stack % kProcesses;
      const std::vector<FrameId> leaf_first(stacks[stack].rbegin(), stacks[stack].rend());
      writer.add_sample({.event = cpu,
                         .thread = static_cast<ThreadId>(thread),
                         .time = static_cast<Nanos>(done * (kSeconds * kSecond / samples)),
                         .weight = period,
                         .frames = leaf_first});
    }
    TRY(writer.flush(second * kSecond));
  }
  return writer.finish(kSeconds * kSecond);
}

}  // namespace
}  // namespace jvmbpf

int main(int argc, char** argv) {
  const auto written =
      jvmbpf::write_large_recording(argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1'000'000);
  if (!written) fmt::print(stderr, "{}\n", written.error().text());
  return written ? 0 : 1;
}
