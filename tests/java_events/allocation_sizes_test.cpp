// `alloc` for sizes that each JDK's own sampler gets wrong.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <iostream>
#include <span>

#include "tests/e2e/full_run.h"
#include "tests/java_events/heap_workload.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

struct SizeMix {
  const char* order;  // "cycle" or "shuffle".
  int first_size, first_count, second_size, second_count;
};

// The first three run every time.
constexpr SizeMix kSizeMixes[] = {
    {"cycle", 768, 1, 256, 1},          {"shuffle", 100'000, 3, 200, 500},
    {"cycle", 600'000, 1, 24, 1},       {"cycle", 100'000, 1, 24, 1},
    {"cycle", 64'000, 1, 64, 1000},     {"shuffle", 24'000, 1, 8000, 1},
    {"cycle", 300'000, 1, 100, 1000},   {"shuffle", 3'000'000, 1, 1000, 1000},
    {"shuffle", 150'000, 1, 50'000, 1}, {"shuffle", 8000, 1, 40, 200}};

void expect_right_bytes(const Child& jvm, const SizeMix& mix) {
  const std::string order = fmt::format("{} {} {} {} {} 4000", mix.order, mix.first_size,
                                        mix.first_count, mix.second_size, mix.second_count);
  SCOPED_TRACE(order);
  Recorder recorder = record_heap(jvm, {"-e", "alloc"});
  double first = 0;
  double second = 0;
  ask_heap(jvm, order) >> first >> second;
  recorder.stop();
  const double seen_first = weight_under(recorder, "alloc", "first");
  const double seen_second = weight_under(recorder, "alloc", "second");
  const double share = 100 * first / (first + second);
  const double seen_share = 100 * seen_first / (seen_first + seen_second);
  const double total = (seen_first + seen_second) / (first + second);
  std::cout << fmt::format("{}: {:.1f}% for {:.1f}%, total {:.3f}, second site {:.2f}\n", order,
                           seen_share, share, total, seen_second / second);
  EXPECT_NEAR(seen_share, share, 4);
  EXPECT_NEAR(total, 1, 0.05);
  EXPECT_LT(seen_second, 2 * second + 5 * (512 << 10));  // A few samples come by chance.
}

class AllocationSizes : public JdkTest {};

TEST_P(AllocationSizes, SharesAndTotalsHoldForAnyMix) {
  REQUIRE_BPF();
  std::vector<Command> heaps{{"-XX:+UseG1GC", "-Xmn16m"}};
  if (is_full_run()) {
    heaps.push_back({"-XX:+UseParallelGC", "-Xmn64m"});
    heaps.push_back({"-XX:+UseSerialGC", "-Xmn16m", "-XX:TLABSize=32k", "-XX:-ResizeTLAB"});
  }
  for (const Command& heap : heaps) {
    SCOPED_TRACE(heap.front());
    const Child jvm = start_ready(heap_workload(GetParam(), heap + Command{"-Xmx256m"}));
    for (const SizeMix& mix : std::span{kSizeMixes, is_full_run() ? std::size(kSizeMixes) : 3}) {
      expect_right_bytes(jvm, mix);
    }
  }
}

// A TLAB has up to about 300 KB here.
class AllocationSizesOfThreads : public JdkTest {};
ON_ONE_JDK_BUT_IN_A_FULL_RUN(AllocationSizesOfThreads, 8);

TEST_P(AllocationSizesOfThreads, ThatEndWithinAFewTlabsCount) {
  REQUIRE_BPF();
  for (const std::string_view name : {"Parallel", "G1"}) {
    if (!is_full_run() && (name == "Parallel") != (GetParam().major == 8))
      continue;  // Its default.
    const std::string collector = fmt::format("-XX:+Use{}GC", name);
    const Child jvm = start_ready(heap_workload(GetParam(), {collector, "-Xmn16m", "-Xmx256m"}));
    // On JDK 8 a thread gives a sample or two, by chance, so it takes more for a total to be sure.
    const int times = GetParam().major == 8 ? 4 : 1;
    for (const std::string& order : {fmt::format("threads {} 800", 10'000 * times),
                                     fmt::format("threads {} 4000", 1000 * times)}) {
      Recorder recorder = record_heap(jvm, {"-e", "alloc,every=128k"});
      double bytes = 0;
      ask_heap(jvm, order) >> bytes;
      recorder.stop();
      const double ratio = weight_under(recorder, "alloc", "first") / bytes;
      std::cout << fmt::format("{} {}: {:.3f}\n", collector, order, ratio);
      EXPECT_NEAR(ratio, 1, 0.05) << collector << " " << order;
    }
  }
}

ON_EVERY_JDK(AllocationSizes, 8);

TEST(HugeAllocation, AnArrayOfOverTwoGigabytesHasItsSize) {
  REQUIRE_BPF();
  for (const Jdk& jdk : installed_jdks()) {
    if (!is_full_run() && jdk.major != 17) continue;
    const Child jvm =
        start_ready(heap_workload(jdk, {"-XX:+UseG1GC", "-Xmx3g", "-XX:+UseTransparentHugePages"}));
    Recorder recorder = record_heap(jvm, {"-e", "alloc"});
    ask_heap(jvm, "huge");
    recorder.stop();
    EXPECT_NEAR(weight_under(recorder, "alloc", "huge"), 2.0 * (1 << 30) + 8016, 1 << 20) << jdk;
  }
}

}  // namespace
}  // namespace jvmbpf::test
