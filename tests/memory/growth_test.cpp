// `-e rss`, and the findings about growth.
#include <gmock/gmock.h>

#include "tests/memory/resident.h"
#include "tests/report/findings_of.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

double megabytes_in(const Stacks& stacks) {
  return static_cast<double>(stacks.total()) / (1 << 20);
}

struct PlantedGrowth {
  std::string order, owner, method;
};
std::ostream& operator<<(std::ostream& stream, const PlantedGrowth& growth) {
  return stream << growth.order;
}

class Growth : public ::testing::TestWithParam<PlantedGrowth> {};

TEST_P(Growth, IsTheFirstFindingWithItsOwnerAndCode) {
  REQUIRE_BPF();
  const auto& [order, owner, method] = GetParam();
  const Child jvm = start_ready(resident_workload(default_jdk()));
  plant(jvm, order, 20);
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "rss"}};
  plant(jvm, order, 80);
  recorder.stop();
  const nlohmann::json first = json_report(recorder.file()).at("findings").at(0);
  EXPECT_THAT(first.at("title").get<std::string>(), ::testing::EndsWith("grows: " + owner));
  if (method.empty()) return;
  EXPECT_THAT(first.at("evidence").get<std::string>(), HasSubstr("workloads.Resident." + method));
  const Stacks its = recorder.weights().with_leaf("[" + owner + "]");
  EXPECT_NEAR(megabytes_in(its), 80, 8) << recorder.weights();
  EXPECT_SHARE(its.with("workloads.Resident." + method), its, 90);
}

INSTANTIATE_TEST_SUITE_P(
    , Growth,
    ::testing::Values(PlantedGrowth{"threads", "thread stacks", "startThreads"},
                      PlantedGrowth{"direct", "direct buffers", "keepBuffer"},
                      PlantedGrowth{"mmap", "other anonymous", "mapWritten"},
                      PlantedGrowth{"populate", "other anonymous", "mapPopulated"},
                      PlantedGrowth{"mremap", "other anonymous", "mapAndMove"},
                      PlantedGrowth{"inflaters", "malloc in use", "keepInflaters"},
                      PlantedGrowth{"fragments", "malloc free but kept", ""},
                      PlantedGrowth{"classes", "metaspace", "loadClasses"}),
    ::testing::PrintToStringParamName());

TEST(Rss, FirstTouchesOfTheHeapAreShownAndAreNoFinding) {
  REQUIRE_BPF();
  const Child jvm =
      start_ready(resident_workload(default_jdk(), {"-Xmn200m", "-XX:+UseParallelGC"}));
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "rss"}};
  plant(jvm, "garbage", 1000);
  plant(jvm, "zeros", 100);
  recorder.stop();
  EXPECT_SHARE(recorder.weights().with_leaf("[java heap]"), recorder.weights(), 90);
  EXPECT_GT(megabytes_in(recorder.weights()), 100);
  EXPECT_FALSE(findings_of(recorder.file()).contains("memory-growth"));
}

TEST(Rss, ReuseOfWhatMallocKeptIsNoFinding) {
  REQUIRE_BPF();
  const Child jvm = start_ready(resident_workload(default_jdk()));
  plant(jvm, "fragments", 100);
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "rss"}};
  plant(jvm, "malloc", 80);
  recorder.stop();
  EXPECT_FALSE(findings_of(recorder.file()).contains("memory-growth"));
}

TEST(Rss, OfACommandThatExecsAndExitsCountsOnce) {
  REQUIRE_BPF();
  Recorder recorder{
      {"-e", "rss", "--", "sh", "-c", "exec perl -e '$kept = 1; $kept x= 60 << 20; sleep 2'"}};
  recorder.wait();
  EXPECT_NEAR(megabytes_in(recorder.weights()), 65, 6) << recorder.weights();
}

TEST(Rss, OfAnyProgramHasOnlyWhatItKept) {
  REQUIRE_BPF();
  const TempDir directory;
  output_of({"cc", "-w", "-o", directory / "keeps", directory.write("keeps.c", R"(#include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    char* take(int size, int advice) {
      char* memory = mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      madvise(memory, size, advice);
      return memset(memory, 1, size);
    }
    void freed(void) { munmap(take(50 << 20, MADV_NOHUGEPAGE), 50 << 20); }
    void small(void) { take(30 << 20, MADV_NOHUGEPAGE); }
    void huge(void) { take(64 << 20, MADV_HUGEPAGE); }
    int main(void) { puts("ready"), fflush(stdout), getchar(), freed(), small(), huge(), puts("done"), fflush(stdout), pause(); })")});
  const Child program = start_ready({directory / "keeps"});
  Recorder recorder{{"-p", program.pid_text(), "-e", "rss"}};
  program.send_line("");
  program.wait_for_output("done");
  recorder.stop();
  const Stacks all = recorder.weights();
  EXPECT_NEAR(megabytes_in(all.with("small")), 30, 3) << all;
  EXPECT_NEAR(megabytes_in(all.with("huge")), 64, 3) << all;
  EXPECT_NEAR(megabytes_in(all), 94, 1) << all;
}

}  // namespace
}  // namespace jvmbpf::test
