// What the agent takes from a JVM: time, memory, and garbage that is not collected.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <iostream>

#include "base/clock.h"
#include "tests/e2e/full_run.h"
#include "tests/hazards/linked_agent.h"
#include "tests/java_events/heap_workload.h"
#include "tests/support/agent_view.h"
#include "tests/support/cgroup.h"
#include "tests/support/skip.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/system/memory_limit.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;

double anonymous_mb(const Child& jvm) {
  return static_cast<double>(
             number_after(must(read_file(proc_path(jvm.pid(), "status"))), "RssAnon:").value()) /
         1024;
}

double agent_cpu_seconds(const Child& jvm) {
  return std::stod(must(read_file(task_named(jvm, channel::kName) / "schedstat"))) / 1e9;
}

const Command kFixedHeap{"-XX:+UseSerialGC", "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch",
                         "-XX:TieredStopAtLevel=1"};

TEST(MethodIds, AutoMakesFewHoweverManyClassesThereAre) {
  REQUIRE_BPF();
  for (const int major : {8, 17}) {
    SKIP_UNLESS(find_jdk(major) != nullptr, "needs JDK 8 and 17");
    const Child jvm = start_ready(heap_workload(*find_jdk(major), kFixedHeap));
    ask_heap(jvm, "classes 25000");
    ask_heap(jvm, "cycle 24 1 24 1 200");
    const double before = anonymous_mb(jvm);
    Recorder recorder{{"-p", jvm.pid_text()}};
    recorder.wait_for_agent();
    jvm.wait_for(
        [&] {
          ask_heap(jvm, "cycle 24 1 24 1 500");
          return recorder.facts().process(jvm.pid()).audited > 0;
        },
        "audits");
    const double growth = anonymous_mb(jvm) - before;
    std::cout << "JDK " << major << " grew by " << growth << " MB\n";
    EXPECT_LT(growth, 4);
    ask_heap(jvm, "classes 10000");
    // A method's name takes 20 bytes, and these classes have 280,000.
    EXPECT_LT(view_channel(jvm.pid()).bytes_published, 1 << 20);
  }
}

TEST(MethodIds, AgctPacesItselfOnJdk8) {
  SKIP_UNLESS(find_jdk(8) != nullptr, "needs JDK 8");
  const Child jvm = start_ready(heap_workload(*find_jdk(8), {}));
  AgentLink link{jvm.pid(), {}};
  ASSERT_EQ(await_agent(link), "on");
  const auto seconds_now = [] { return static_cast<double>(now()) / kSecond; };
  ask_heap(jvm, "classes 20000");
  EXPECT_THAT(link.notes(), testing::Contains(HasSubstr("named some new classes late")));

  // The rest are named in a third of the time.
  const double start = seconds_now();
  const double cpu = agent_cpu_seconds(jvm);
  const std::uint64_t published = view_channel(jvm.pid()).bytes_published;
  jvm.wait_for([&] { return link.poll(), seconds_now() > start + 1.5; }, "some time");
  EXPECT_LT(agent_cpu_seconds(jvm) - cpu, (seconds_now() - start) / 2);
  EXPECT_GT(view_channel(jvm.pid()).bytes_published, published);
}

class MemoryLimitedJvm : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_BPF();
    has_v1_ = !cgroup_mount(CgroupVersion::kV1, "memory").empty();
    cgroup_.emplace(has_v1_ ? CgroupVersion::kV1 : CgroupVersion::kV2, "memory");
    SKIP_UNLESS(std::filesystem::exists(limit_file()), "needs the memory controller");
    jvm_.emplace(start_ready(cgroup_->inside(heap_workload(default_jdk(), kFixedHeap))));
    ask_heap(*jvm_, "classes 10000");
    ask_heap(*jvm_, "cycle 24 1 24 1 200");
  }

  [[nodiscard]] std::string limit_file() const {
    return cgroup_->directory() + (has_v1_ ? "/memory.limit_in_bytes" : "/memory.max");
  }
  void leave_megabytes(std::uint64_t megabytes) const {
    constexpr std::uint64_t kAmple = std::uint64_t{1} << 32;
    std::ofstream{limit_file()} << kAmple;
    const std::uint64_t used = kAmple - memory_left(cgroup_->directory(), kAmple);
    std::ofstream{limit_file()} << used + (megabytes << 20);
  }

  bool has_v1_ = false;
  std::optional<TempCgroup> cgroup_;
  std::optional<Child> jvm_;
};

TEST_F(MemoryLimitedJvm, WhatDoesNotFitIsRefusedWithTheReason) {
  leave_megabytes(8);
  for (const Command& options : {Command{"-e", "alloc", "-e", "lock"}, {"--java", "agct"}}) {
    Recorder recorder{Command{"-p", jvm_->pid_text()} + options};
    jvm_->wait_for(
        [&] {
          ask_heap(*jvm_, "cycle 24 1 24 1 100");
          return recorder.facts().json.find("MB of memory left") != std::string::npos;
        },
        "the refusal");
    recorder.stop();
    EXPECT_FALSE(has_agent(jvm_->pid()));
  }
  EXPECT_EQ(finish(*jvm_).status, 0);
}

TEST_F(MemoryLimitedJvm, WhatFitsRunsUntilMemoryGetsShort) {
  leave_megabytes(16);
  Recorder recorder = record_heap(*jvm_, {"-e", "alloc", "-e", "lock", "-e", "exceptions"});
  ask_heap(*jvm_, "cycle 1000 1 1000 1 500");
  EXPECT_EQ(view_channel(jvm_->pid()).state, channel::State::kOn);
  leave_megabytes(4);
  wait_for_agent(*jvm_, channel::State::kOff);
  recorder.stop();
  EXPECT_GT(weight_under(recorder, "alloc", "mix"), 400e6);
  EXPECT_THAT(recorder.facts().json, HasSubstr("so the agent was turned off"));
  EXPECT_EQ(finish(*jvm_).status, 0);
}

TEST_F(MemoryLimitedJvm, LockNeedsMoreForEachThread) {
  constexpr int kThreads = 3000;
  ask_heap(*jvm_, fmt::format("waiters {}", kThreads));
  const AgentOptions options{.request = {.stacks = AgentStacks::kNone,
                                         .wanted = channel::kLocks,
                                         .shortest_lock_wait = kMillisecond}};
  leave_megabytes(16);
  AgentLink refused{jvm_->pid(), options};
  EXPECT_THAT(await_agent(refused), HasSubstr("MB of memory left"));

  // With just what it asks for, it never has to be turned off.
  leave_megabytes((options.request.memory_needed(kThreads) >> 20) + 2);
  AgentLink link{jvm_->pid(), options};
  ASSERT_EQ(await_agent(link), "on");
  const Nanos all_have_waited_anew = now() + 3 * kSecond;
  jvm_->wait_for([&] { return link.poll(), now() > all_have_waited_anew; }, "some time");
  EXPECT_FALSE(link.failure()) << link.failure()->text();
}

class HumongousObjects : public JdkTest {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  [[nodiscard]] Child start_jvm(const Command& flags) const {
    return start_ready(heap_workload(
        GetParam(),
        Command{"-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-Xlog:gc:" + folder_ / "gc"} + flags));
  }

  // Keeps 20 of 30 arrays, then makes garbage.
  static int collections_for_garbage(const Child& jvm) {
    ask_heap(jvm, "keep 30 600000");
    ask_heap(jvm, "release 10");
    ::usleep(300'000);
    int before = 0;
    int after = 0;
    ask_heap(jvm, "collections") >> before;
    ask_heap(jvm, "cycle 600000 1 24 1 1500");
    ask_heap(jvm, "collections") >> after;
    return after - before;
  }

  // Returns how many collections the garbage took.
  [[nodiscard]] int expect_only_kept_ones_reported(const Child& jvm) const {
    constexpr double kSize = 600'000;
    Recorder recorder = record_heap(jvm, {"-e", "live,every=64k", "-e", "alloc"});
    const int collections = collections_for_garbage(jvm);
    recorder.stop();
    EXPECT_THAT(must(read_file(folder_ / "gc")), testing::Not(HasSubstr("Pause Full")));
    EXPECT_NEAR(weight_under(recorder, "live", "keep") / kSize, 20, 1.5);
    EXPECT_LT(weight_under(recorder, "live", "first") / kSize, 1.5);
    return collections;
  }

 private:
  TempDir folder_;
};

TEST_P(HumongousObjects, AreReportedOnlyIfKept) {
  EXPECT_GT(expect_only_kept_ones_reported(start_jvm({})), 0);
}

// Only a young collection's eager reclaim frees these in time. Marking is off, since how many of
// its cycles fit into a run depends on the scheduler, by half and more.
TEST_P(HumongousObjects, TakeAsManyCollectionsAsWithoutLive) {
  const Command no_marking{"-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=100"};
  const int with_live = expect_only_kept_ones_reported(start_jvm(no_marking));
  EXPECT_NEAR(with_live, collections_for_garbage(start_jvm(no_marking)), 1);
}

ON_EVERY_JDK_IN_A_FULL_RUN(HumongousObjects, 11);

TEST(LiveUnderZgc, IsRefusedWhereYoungCollectionsWouldKeepItsObjects) {
  REQUIRE_BPF();
  SKIP_UNLESS(find_jdk(25) != nullptr, "needs JDK 25");
  const Child jvm = start_ready(heap_workload(*find_jdk(25), {"-XX:+UseZGC", "-Xmx256m"}));
  Recorder recorder = record_heap(jvm, {"-e", "live", "-e", "alloc"});
  EXPECT_EQ(view_channel(jvm.pid()).granted & channel::kLiveObjects, 0U);
  recorder.stop();
  EXPECT_THAT(recorder.facts().json, HasSubstr("generational ZGC gives no samples of live"));
  EXPECT_EQ(recorder.facts().lost["too many objects for live"], 0);
}

TEST(LiveUnderShenandoah, NeedsOnlyOneCollectionThoughTheProgramGoesOnAllocating) {
  REQUIRE_BPF();
  const Child jvm =
      start_ready(heap_workload(default_jdk(), {"-XX:+UseShenandoahGC", "-Xms4g", "-Xmx4g"}));
  ask_heap(jvm, "keep 8000000 24");  // So that the collection takes several of the agent's rounds.
  Recorder recorder = record_heap(jvm, {"-e", "live,every=16k", "-e", "alloc"});
  ask_heap(jvm, "keep 2000 8000");
  ::sleep(1);  // Ten of those rounds.
  Child collection{{default_jdk().tool("jcmd"), jvm.pid_text(), "GC.run"}};
  while (collection.running()) ask_heap(jvm, "keep 4 8000");
  recorder.stop();
  EXPECT_GT(weight_under(recorder, "live", "keep"), 14'000'000);
}

}  // namespace
}  // namespace jvmbpf::test
