// Directories of made-up files, which need no root.
#include "userspace/formats/history.h"

#include <gmock/gmock.h>

#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/support/watcher.h"
#include "userspace/formats/input.h"
#include "userspace/formats/recording/recording_writer.h"
#include "userspace/watch/cpu_budget.h"
#include "userspace/watch/watch_directory.h"

namespace jvmbpf::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Nanos kMinute = 60 * kSecond;
constexpr Nanos kMidnight = 1'767'225'600 * kSecond;  // 2026-01-01, in UTC.

class History : public ::testing::Test {
 protected:
  // A `cpu` sample each second in the function `minuteN`, and for each process in `leaks` that many
  // bytes outstanding.
  std::string write_minute(int minute, const std::map<unsigned, std::uint64_t>& leaks = {},
                           bool finished = true) {
    std::string bytes;
    FrameTable frames;
    const Nanos start = kMidnight + minute * kMinute;
    auto writer = must(RecordingWriter::create({start}, frames, [&](std::string_view more) {
      bytes += more;
      return Result<void>{};
    }));
    const EventId cpu = writer.add_event({"cpu", "ns", kSecond, Quantity::kCpuTime});
    const auto thread_of = [&](unsigned pid) {
      return writer.add_thread(
          {writer.add_process({.pid = Pid{pid}, .key = pid, .ended_earlier = pid == ended_}),
           Pid{pid}, "t"});
    };
    const FrameId stack[] = {frames.intern({.name = "minute" + std::to_string(minute)})};
    const ThreadId thread = thread_of(1);
    for (Nanos time = 0; time < kMinute; time += kSecond) {
      writer.add_sample(
          {.event = cpu, .thread = thread, .time = time, .weight = kSecond, .frames = stack});
    }
    const EventId outstanding =
        leaks.empty()
            ? cpu
            : writer.add_event({"leaks", "bytes", 0, Quantity::kOther, Timing::kSnapshot});
    for (const auto& [pid, size] : leaks) {
      const ThreadId leaking = thread_of(pid);
      if (size == 0) continue;
      writer.add_sample({.event = outstanding, .thread = leaking, .weight = size, .frames = stack});
    }
    writer.add_lost("ring full", 1);
    must(finished ? writer.finish(kMinute) : writer.flush(kMinute));
    const auto length = finished ? std::optional{kMinute} : std::nullopt;
    return directory_.write(HistoryFile::named_for(start, length).name, bytes);
  }

  Outcome report(const Command& view) const {
    return run(Command{"env", "TZ=UTC", jvmbpf_program(), "report", directory_.path(), "-f",
                       "folded", "--by", "pid"} +
               view);
  }

  TempDir directory_;
  unsigned ended_ = 0;  // The files that are written only mention this process.
};

TEST_F(History, ARangeOpensOnlyItsOwnFiles) {
  for (int minute = 1; minute < 5; ++minute) write_minute(minute);
  write_file(write_minute(0), "not a recording");
  write_minute(5, {}, false);

  const Outcome middle = report({"--from", "00:02:30", "--to", "00:04"});
  EXPECT_EQ(middle.out, "1;minute2 30\n1;minute3 60\n");
  EXPECT_EQ(middle.err, "");
  const Outcome last = report({"--from", "-70s"});
  EXPECT_EQ(last.out, "1;minute4 10\n1;minute5 60\n");
  EXPECT_EQ(last.err, "");
  EXPECT_EQ(report({"--from", "2m", "--to", "-3m"}).out, "1;minute2 60\n");

  const Outcome all = report({});
  EXPECT_EQ(all.status, 0);
  EXPECT_THAT(all.err, HasSubstr("not a jvmbpf recording"));
  EXPECT_EQ(Stacks::parse(all.out).total(), 300);

  const RecordingFacts facts = facts_of(directory_.path() + "@2m..4m");
  EXPECT_EQ(facts.duration_s, 120);
  EXPECT_EQ(facts.processes.size(), 1U);
  EXPECT_EQ(facts.lost.at("ring full"), 2);
}

TEST_F(History, ClockTimesMeanTheLatestDayEvenIfTheRangeIsNotOver) {
  write_minute(190);
  write_minute(24 * 60 + 190);
  EXPECT_EQ(report({"--from", "03:10", "--to", "03:15"}).out, "1;minute1630 60\n");
  EXPECT_EQ(report({"--from", "2026-01-01T03:10", "--to", "2026-01-01T03:15"}).out,
            "1;minute190 60\n");
}

TEST_F(History, SaysWhenThereIsNothingToRead) {
  EXPECT_THAT(report({}).err, HasSubstr("holds no recordings"));
  write_minute(0);
  write_minute(60);
  const Outcome gap = report({"--from", "00:10", "--to", "00:20"});
  EXPECT_EQ(gap.status, 1);
  EXPECT_THAT(gap.err, HasSubstr("from 2026-01-01T00:00:00 to 2026-01-01T01:01:00"));
}

TEST_F(History, LeaksAreThoseAtTheEndOfTheRangeOrOfTheirProcess) {
  const std::string first = write_minute(0, {{2, 100}, {3, 7}, {4, 5}});
  const std::string second = write_minute(1, {{2, 300}, {4, 0}});
  write_minute(2, {{2, 200}, {4, 0}});
  write_minute(3, {{2, 0}, {4, 0}}, false);

  EXPECT_EQ(report({"-e", "leaks", "--to", "00:02"}).out, "2;minute1 300\n3;minute0 7\n");
  EXPECT_EQ(report({"-e", "leaks", "--from", "00:02:30", "--to", "00:03"}).out, "2;minute2 200\n");
  const Outcome open = report({"-e", "leaks", "--from", "-1m"});
  EXPECT_EQ(open.out, "2;minute2 200\n");
  EXPECT_THAT(open.err, HasSubstr("those shown are of 2026-01-01T00:03:00"));
  EXPECT_EQ(run_jvmbpf({"report", first, second, "-f", "folded", "-e", "leaks", "--by", "pid"}).out,
            "2;minute1 300\n3;minute0 7\n");
}

TEST_F(History, ALateMentionOfAProcessThatEndedKeepsItsLeaks) {
  const std::string first = write_minute(0, {{2, 100}});
  ended_ = 2;
  const std::string second = write_minute(1, {{2, 0}});
  write_minute(2, {{3, 0}});

  EXPECT_EQ(report({"-e", "leaks"}).out, "2;minute0 100\n");
  EXPECT_EQ(run_jvmbpf({"report", first, second, "-f", "folded", "-e", "leaks", "--by", "pid"}).out,
            "2;minute0 100\n");
}

TEST_F(History, PruningDeletesOnlyItsOwnOldestFiles) {
  std::vector<std::string> own;
  for (int minute = 0; minute < 6; ++minute) own.push_back(write_minute(minute));
  const std::string like_ours = HistoryFile::named_for(kMidnight - kMinute, kMinute).name;
  const std::vector<std::string> others{
      directory_.write("jvmbpf.data", "x"), directory_.write(like_ours + ".saved", "x"),
      directory_.write("jvmbpf-20251301T000000.000Z-1ms.data", "x"), directory_ / like_ours};
  std::filesystem::create_symlink(others.front(), others.back());

  const Nanos time = kMidnight + 6 * kMinute;
  must(must(WatchDirectory::open(directory_.path(), {.keep = 7 * kMinute / 2})).prune(time));
  EXPECT_FALSE(exists(own[1]));
  EXPECT_TRUE(exists(own[2]));
  const auto size = std::filesystem::file_size(own[4]) + std::filesystem::file_size(own[5]);
  must(must(WatchDirectory::open(directory_.path(), {.max_bytes = size})).prune(time));
  EXPECT_EQ(must(list_history(directory_.path())).size(), 2U);
  EXPECT_TRUE(exists(own[4]));
  for (const std::string& path : others) EXPECT_TRUE(exists(path)) << path;
}

TEST_F(History, SparedFilesGoOnlyForTheirSize) {
  const std::vector<std::string> own{write_minute(0), write_minute(1), write_minute(2)};
  const Nanos time = kMidnight + 9 * kMinute;
  Retention retention{.keep = kSecond, .spared_before = kMidnight + 2 * kMinute};
  must(must(WatchDirectory::open(directory_.path(), retention)).prune(time));
  EXPECT_TRUE(exists(own[0]));
  EXPECT_FALSE(exists(own[2]));
  retention.max_bytes = std::filesystem::file_size(own[1]);
  must(must(WatchDirectory::open(directory_.path(), retention)).prune(time));
  EXPECT_FALSE(exists(own[0]));
  EXPECT_TRUE(exists(own[1]));
}

TEST_F(History, KeepWithoutAUnitWarnsAndSparesEarlierRuns) {
  REQUIRE_BPF();
  const std::string earlier = write_minute(0);
  const auto watch_with = [&](const Command& keep) {
    return run_jvmbpf(Command{"watch", "--dir", directory_.path()} + keep + Command{"--", "true"});
  };
  for (const Command& keep :
       {Command{"--keep", "7"}, Command{"--config", directory_.write("toml", "keep = 7")}}) {
    EXPECT_THAT(watch_with(keep).err, HasSubstr("--keep 7 means 7 seconds"));
    EXPECT_TRUE(exists(earlier));
  }
  EXPECT_THAT(watch_with({"--keep", "7s"}).err, ::testing::Not(HasSubstr("--keep")));
  EXPECT_FALSE(exists(earlier));
}

TEST(CpuBudget, IgnoresABurstLowersUnderLoadAndRecovers) {
  CpuBudget budget{0.01, 4, 19};
  Nanos time = 0, cpu_time = 0;
  std::vector<std::uint32_t> frequencies;
  const auto spend = [&](int seconds, Nanos per_tick) {
    for (; seconds > 0; --seconds) {
      const auto change = budget.review(time += kSecond, cpu_time += per_tick * budget.frequency());
      if (!change) continue;
      EXPECT_EQ(change->period, kSecond / budget.frequency());
      frequencies.push_back(budget.frequency());
    }
  };
  spend(8, 50 * kMillisecond);
  spend(60, kMillisecond);
  EXPECT_THAT(frequencies, ElementsAre());
  spend(120, 4 * kMillisecond);
  EXPECT_THAT(frequencies, ElementsAre(8));
  spend(300, kMillisecond);
  EXPECT_THAT(frequencies, ElementsAre(8, 16, 19));
}

TEST(WatchOptions, MistakesAreNamedWithStatus2) {
  const TempDir directory;
  const Command valid{"-p", "999999999", "--dir", directory / "files"};
  const std::pair<Command, std::string> mistakes[] = {
      {{"-p", "999999999"}, "--dir"},
      {valid + Command{"--every", "10ms"}, "--every"},
      {valid + Command{"--keep", "long"}, "--keep"},
      {valid + Command{"--max-size", "500"}, "--max-size"},
      {valid + Command{"--cpu-budget", "nan"}, "--cpu-budget"},
      {valid + Command{"--config", directory / "absent"}, "absent"},
      {valid + Command{"--config", directory.write("a", "max_size = 1\n")}, "unknown key max_size"},
      {valid + Command{"--config", directory.write("b", "\r\n# Note\r\nkeep = \"x\"\r\n")}, "'x'"},
      {valid + Command{"--config", directory.write("c", "event = [\"io,min=y\"]")}, "'y'"},
      {valid + Command{"--every", "z", "--config", directory.write("d", "every = 5")}, "'z'"}};
  for (const auto& [arguments, named] : mistakes) {
    const Outcome outcome = run_jvmbpf(Command{"watch"} + arguments);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(named));
  }
}

}  // namespace
}  // namespace jvmbpf::test
