// From raw records and process events to a recording that is read back, with no privileges.
#include <gmock/gmock.h>

#include "tests/pipeline/script.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Pipeline : public ::testing::Test {
 protected:
  Pipeline() { script_.exec(kShop, "shop").map(kShop, kLow, apple).map(kShop, kMiddle, pear); }

  [[nodiscard]] std::vector<std::string> samples() const { return samples_of(script_.profile()); }

  Script script_;
};

TEST_F(Pipeline, NamesAndWeighsEachTick) {
  script_.tick({.stack = {kLow, kMiddle}}).next_round().tick({.stack = {kMiddle}});
  const Profile profile = script_.profile();
  ASSERT_THAT(samples_of(profile), ElementsAre("shop/main;pear;apple", "shop/main;pear"));
  EXPECT_EQ(profile.events.at(0).name, "cpu");
  EXPECT_EQ(profile.samples[0].weight, kSecond / 99);
  EXPECT_EQ(profile.samples[1].time - profile.samples[0].time, kMillisecond);
  EXPECT_THAT(profile.warnings, IsEmpty());
}

TEST_F(Pipeline, AChildHasItsParentsCodeUntilItsExec) {
  script_.fork(kBank, kShop).tick({.pid = kBank});
  script_.exec(kBank, "bank").map(kBank, kLow, plum).tick({.pid = kBank});
  script_.tick({.pid = kBank, .stack = {kMiddle}}).tick({.pid = kShop});
  EXPECT_THAT(samples(), ElementsAre("shop/main;apple", "bank/main;plum", "bank/main;[unknown]",
                                     "shop/main;apple"));
}

TEST_F(Pipeline, AReusedPidIsAnotherProcess) {
  script_.exec(kBank, "bank").map(kBank, kLow, plum).tick({.pid = kShop}).exit(kShop);
  script_.fork(kShop, kBank).tick({.pid = kShop});
  const Profile profile = script_.profile();
  EXPECT_THAT(samples_of(profile), ElementsAre("shop/main;apple", "bank/main;plum"));
  ASSERT_EQ(profile.processes.size(), 2U);
  EXPECT_EQ(profile.processes[0].pid, profile.processes[1].pid);
}

TEST_F(Pipeline, AnExecWhoseEventWasLostLeavesNoStaleNames) {
  script_.tick({.image = 1}).tick({.comm = "other", .image = 2});
  EXPECT_THAT(samples(), ElementsAre("shop/main;apple", "other/other;[unknown]"));
}

TEST_F(Pipeline, AfterLostEventsNoMappingIsTrusted) {
  script_.tick({}).next_round().lose_events().tick({});
  const Profile profile = script_.profile();
  EXPECT_THAT(samples_of(profile), ElementsAre("shop/main;apple", "shop/main;[unknown]"));
  EXPECT_THAT(profile.notes, Contains(HasSubstr("process events were missed")));
}

// The kernel side has walked the second with the table of the code that lay there before.
TEST_F(Pipeline, ReplacedCodeHasItsOwnNameAndCutsAWalkByTheOldTable) {
  script_.tick({.stack = {kLow, kMiddle}}).map(kShop, kLow, plum).tick({.stack = {kLow, kMiddle}});
  EXPECT_THAT(samples(),
              ElementsAre("shop/main;pear;apple", "shop/main;[cut: code replaced];plum"));
}

// An entry that is published before a process's first sample goes to whatever it runs by then.
TEST_F(Pipeline, AWalkByTheTablesOfTheProgramBeforeAnExecIsCut) {
  script_.tick({}).exec(kShop, "bank").map(kShop, kLow, plum).map(kShop, kMiddle, pear);
  script_.tick({.stack = {kLow, kMiddle}, .version = 1}).next_round();
  script_.tick({.stack = {kLow, kMiddle}, .version = 2});
  EXPECT_THAT(samples(), ElementsAre("shop/main;apple", "bank/main;[cut: code replaced];plum",
                                     "bank/main;pear;plum"));
}

TEST_F(Pipeline, EarlierSamplesKeepARenamedThreadsName) {
  script_.tick({.comm = "first"}).tick({.comm = "second"}).next_round().tick({.comm = "first"});
  EXPECT_THAT(samples(), ElementsAre("shop/first;apple", "shop/second;apple", "shop/first;apple"));
}

TEST_F(Pipeline, AReusedTidIsAnotherThread) {
  for (const std::uint32_t start : {1, 1, 2})
    script_.tick({.tid = 5'000'003, .thread_start = start});
  const Profile profile = script_.profile();
  ASSERT_EQ(profile.samples.size(), 3U);
  EXPECT_EQ(profile.samples[0].thread, profile.samples[1].thread);
  EXPECT_NE(profile.samples[1].thread, profile.samples[2].thread);
}

TEST_F(Pipeline, LossesAddUpByCause) {
  script_.lose("ring full", 3).tick({}).next_round().lose("ring full", 4).lose("other", 1);
  EXPECT_EQ(script_.profile().lost, (Counts{{"other", 1}, {"ring full", 7}}));
}

TEST_F(Pipeline, EachCutStackSaysWhy) {
  script_.tick({.stop = STOP_TOO_DEEP});
  script_.tick({.stack = {}, .stop = STOP_UNREADABLE_STACK});
  script_.tick({.callers = {{0, FRAME_GAP, 0, STOP_NO_TABLE}, {kMiddle + 1, FRAME_NATIVE, 0, 0}}});
  EXPECT_THAT(
      samples(),
      ElementsAre("shop/main;[cut: too deep];apple", "shop/main;[cut: unreadable stack];[unknown]",
                  "shop/main;[cut: no unwind table];pear;[missing frames];apple"));
}

#if defined(__x86_64__)
// At a function's first instruction, its return address is at sp.
TEST_F(Pipeline, TheHostFinishesAWalkFromACopyOfTheStack) {
  script_.map(kShop, kHigh, plum);
  script_.tick({.stack = {kLow}, .unwalked_pc = kMiddle, .stack_copy = {kHigh + 1, 0x9999'0000}});
  EXPECT_THAT(samples(), ElementsAre("shop/main;[cut: unknown code address];plum;pear;apple"));
}

// Copies are large, and one can take long. A ring that is left alone meanwhile has no room for
// more.
TEST_F(Pipeline, TheSourceIsEmptiedAfterEachCopyOfAStack) {
  struct CountingSource : ReplaySource {
    explicit CountingSource(ReplaySource replay) : ReplaySource(std::move(replay)) {}
    bool read(std::size_t byte_limit, const RecordHandler& handle) override {
      ++reads;
      return ReplaySource::read(byte_limit, handle);
    }
    int reads = 0;
  };
  for (int i = 0; i < 12; ++i) script_.tick({.unwalked_pc = kMiddle, .stack_copy = {0}});
  CountingSource source{script_.source()};
  must(record({}, nullptr, {.output = [](std::string_view) { return Result<void>{}; }}, &source));
  EXPECT_GT(source.reads, 12);
}
#endif

TEST(PipelineEvents, OneThatNeedsBpfIsRefusedBeforeAnythingIsWritten) {
  RecordOptions options;
  options.events = {{"cpu"}, {"offcpu"}};
  ReplaySource source = Script{}.source();
  const auto recorded =
      record(options, nullptr,
             {.output = [](std::string_view) { return Result<void>{Error{"written"}}; }}, &source);
  ASSERT_FALSE(recorded);
  EXPECT_THAT(recorded.error().message(), HasSubstr("the event offcpu needs BPF"));
}

// Where perf copies the stacks, no sample tells that the kernel side has lost an entry.
TEST(WithdrawnProcess, IsPublishedAgainAtItsNextSample) {
  struct Withdrawing : ReplaySource {
    explicit Withdrawing(ReplaySource source) : ReplaySource(std::move(source)) {}
    void publish(Pid /*pid*/, std::uint32_t /*entry*/) override {
      if (++published == 1) ++tables().state.generation;
    }
    int published = 0;
  };
  Script script;
  script.exec(kShop, "shop").map(kShop, kLow, apple).tick({}).tick({}).tick({});
  Withdrawing source{script.source()};
  must(record({}, nullptr, {.output = [](std::string_view) { return Result<void>{}; }}, &source));
  EXPECT_EQ(source.published, 2);
}

}  // namespace
}  // namespace jvmbpf::test
