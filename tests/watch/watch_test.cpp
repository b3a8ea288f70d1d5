#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <fstream>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/live.h"
#include "tests/support/cgroup.h"
#include "tests/support/leaks_workload.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/watcher.h"
#include "userspace/formats/input.h"
#include "userspace/system/procfs.h"
#include "userspace/watch/watch_directory.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

const Command kEachSecond{"--every", "1", "--cpu-budget", "100"};

double total_of(const Profile& profile) {
  double total = 0;
  for (const Sample& sample : profile.samples) total += static_cast<double>(sample.weight);
  return total;
}

// A program that runs only when it is told to, so that its CPU time is known.
class Burner {
 public:
  Burner() { pause(); }
  [[nodiscard]] Command as_target() const { return {"-p", child_.pid_text()}; }
  [[nodiscard]] double used() const { return static_cast<double>(child_.cpu_time() - before_); }
  void burn(Nanos cpu_time) {
    child_.signal(SIGCONT);
    child_.wait_for_cpu(cpu_time);
    pause();
  }

 private:
  void pause() {
    child_.signal(SIGSTOP);
    child_.wait_for(
        [&] {
          return must(read_file(proc_path(child_.pid(), "stat"))).find(") T ") != std::string::npos;
        },
        "it to stop");
    if (before_ == 0) before_ = child_.cpu_time();
  }

  Child child_ = start_ready(native_workload("spin"));
  Nanos before_ = 0;
};

class Watching : public LiveTest {
 protected:
  [[nodiscard]] std::string metrics() const { return must(read_file(scratch_ / "health.prom")); }
  [[nodiscard]] Command with_metrics() const { return {"--metrics", scratch_ / "health.prom"}; }
  [[nodiscard]] std::uint64_t metric(const std::string& name) const {
    return number_after(metrics(), "jvmbpf_" + name + " ").value();
  }

  TempDir scratch_;
  std::string files_ = scratch_ / "files";
};

TEST_F(Watching, FilesOpenAloneAndAddUpToTheCpuTime) {
  Burner program;
  Watch watch{files_, program.as_target() + kEachSecond + with_metrics() + Command{"-F", "1999"}};
  program.burn(4 * kSecond);
  watch.stop();

  std::int64_t samples = 0;
  ASSERT_GE(finished_files(files_).size(), 4U);
  for (const std::string& file : finished_files(files_)) {
    const Outcome report = run_jvmbpf({"report", file, "-f", "folded"});
    // The first or last file can be too short for a sample.
    EXPECT_EQ(report.err, report.out.empty()
                              ? "jvmbpf: warning: the report is empty. The input has no samples.\n"
                              : "");
    const Stacks stacks = Stacks::parse(report.out);
    if (stacks.total() > 100) {
      EXPECT_SHARE(stacks.with_chain(kSpinChain), stacks, 95);
    }
    samples += stacks.total();
  }
  const double ticks = 1999 * program.used() / kSecond;
  fmt::print("{} samples for {:.0f} ticks\n", samples, ticks);
  EXPECT_NEAR(static_cast<double>(samples), ticks, 0.02 * ticks);
  const RecordingFacts facts = facts_of(files_);
  EXPECT_EQ(facts.samples, samples);
  EXPECT_EQ(facts.processes.size(), 1U);
  EXPECT_EQ(metric("samples_total"), samples);
  EXPECT_EQ(
      stacks_of(files_, {"--to", "1.7"}).total() + stacks_of(files_, {"--from", "1.7"}).total(),
      samples);
}

TEST_F(Watching, AKillLosesLessThanASecondAndARestartCarriesOn) {
  const Child program = start_ready(native_workload("spin"));
  const Command options{"-p", program.pid_text(), "--every", "1d", "-F", "99"};
  Watch killed{files_, options};
  const Outcome second = run_jvmbpf(Command{"watch", "--dir", files_} + options);
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another `jvmbpf watch`"));

  // No chunk is longer than a second, and each is in the file as soon as it ends.
  Nanos written = 0, shortest_chunk = kPatience;
  for (int chunk = 0; chunk < 5; ++chunk) {
    const Nanos before = written;
    wait_until(
        [&] {
          const auto profile = load_profile({files_});
          if (profile) written = profile->info.start_unix_time + profile->duration;
          return written > before;
        },
        "a chunk");
    // The first is short on purpose, and a slow look can see two at once.
    if (chunk >= 2) shortest_chunk = std::min(shortest_chunk, written - before);
  }
  EXPECT_LT(shortest_chunk, kSecond);
  const std::int64_t before_kill = facts_of(files_).samples;
  killed.child().signal(SIGKILL);
  killed.child().wait();

  Watch restarted{files_, options};
  ASSERT_GE(finished_files(files_).size(), 1U);
  const std::int64_t kept = facts_of(finished_files(files_).front()).samples;
  program.wait_for_cpu(200 * kMillisecond);
  restarted.stop();
  EXPECT_GE(kept, before_kill);
  EXPECT_GT(facts_of(files_).samples, kept);
}

// A small file system, in the test's own mount namespace.
class SmallDisk : public TempDir {
 public:
  SmallDisk() { EXPECT_EQ(::mount("none", path().c_str(), "tmpfs", 0, "size=2m"), 0); }
  ~SmallDisk() { ::umount2(path().c_str(), MNT_DETACH); }

  void fill() const { std::ofstream{*this / "filler", std::ios::app} << std::string(2 << 20, 'x'); }
  // As of an earlier run, within the last hour.
  [[nodiscard]] std::vector<std::string> add_old_files(int count, std::size_t size) const {
    std::vector<std::string> files;
    for (int minute = count; minute > 0; --minute) {
      const Nanos start = now(CLOCK_REALTIME) - 60 * kSecond * minute;
      files.push_back(write(HistoryFile::named_for(start, kSecond).name, std::string(size, 'x')));
    }
    return files;
  }
};

TEST_F(Watching, OnAFullDiskTheOldestFilesMakeRoomAndNoSampleIsLost) {
  IN_OWN_NAMESPACES();
  const SmallDisk disk;
  const std::vector<std::string> old = disk.add_old_files(40, 4096);
  disk.fill();
  Burner program;
  Watch watch{disk.path(),
              program.as_target() + kEachSecond + with_metrics() + Command{"-F", "1999"}};
  program.burn(2 * kSecond);
  EXPECT_THAT(watch.stop().err, testing::AllOf(HasSubstr("are deleted to make room"),
                                               testing::Not(HasSubstr("paused"))));
  const double ticks = 1999 * program.used() / kSecond;
  EXPECT_NEAR(static_cast<double>(metric("samples_total")), ticks, 0.03 * ticks);
  EXPECT_EQ(metric("lost_samples_total{cause=\"disk full\"}"), 0U);
  EXPECT_FALSE(exists(old.front()));
  EXPECT_TRUE(exists(old.back()));
  EXPECT_TRUE(exists(disk / "filler"));
  EXPECT_EQ(metric("deleted_for_room_files_total"), 40 - std::ranges::count_if(old, exists));
}

TEST_F(Watching, WhatFillsTheDiskGetsNoneOfTheRoomThatWasMade) {
  IN_OWN_NAMESPACES();
  const SmallDisk disk;
  const std::vector<std::string> old = disk.add_old_files(10, 64 << 10);
  WatchDirectory directory = must(WatchDirectory::open(disk.path(), {}));
  directory.begin_file(now(CLOCK_REALTIME));
  must(directory.append("header"));
  for (int chunk = 0; chunk < 20; ++chunk) {
    disk.fill();
    must(directory.append(std::string(5000, 'c')));
  }
  EXPECT_EQ(directory.deleted_for_room(), 2U);
  ASSERT_TRUE(must(directory.end_file(kSecond)));
  EXPECT_EQ(must(read_file(disk / directory.last_finished().name)),
            "header" + std::string(100'000, 'c'));
}

TEST_F(Watching, KeepsItsHistoryWhenDeletingMakesNoRoom) {
  IN_OWN_NAMESPACES();
  const SmallDisk disk;
  for (const std::string& file : disk.add_old_files(20, 64 << 10)) {
    std::filesystem::create_hard_link(file, file + ".snapshot");
  }
  disk.fill();
  WatchDirectory directory = must(WatchDirectory::open(disk.path(), {}));
  directory.begin_file(now(CLOCK_REALTIME));
  must(directory.append("header"));
  for (int chunk = 0; chunk < 20; ++chunk) EXPECT_FALSE(directory.append("chunk"));
  EXPECT_EQ(directory.files(), 15U);
}

TEST_F(Watching, AFullDiskWithNoFileToDeletePausesWritingAndCountsWhatIsLost) {
  IN_OWN_NAMESPACES();
  const SmallDisk disk;
  disk.fill();
  Burner program;
  Watch watch{disk.path(),
              program.as_target() + kEachSecond + with_metrics() + Command{"-F", "1999"}};
  watch.wait_for_log("paused until the full disk has room");
  program.burn(3 * kSecond / 2);
  EXPECT_EQ(metric("writing_paused"), 1U);
  std::filesystem::remove(disk / "filler");
  watch.wait_for_log("writing resumed");
  program.burn(kSecond / 2);
  watch.stop();
  const RecordingFacts facts = facts_of(disk.path());
  const std::int64_t lost = facts.lost.at("disk full");
  EXPECT_GT(lost, 500);
  EXPECT_EQ(metric("lost_samples_total{cause=\"disk full\"}"), lost);
  const double ticks = 1999 * program.used() / kSecond;
  EXPECT_NEAR(static_cast<double>(facts.samples + lost), ticks, 0.03 * ticks);
  EXPECT_GT(stacks_of(disk.path(), {"--from", "-0.4"}).with_chain(kSpinChain).total(), 0);
}

TEST_F(Watching, MaxSizeEndsAFileEarlyAndDeletesTheOldest) {
  const Child program = start_ready(native_workload("spin"));
  Watch watch{files_, {"-p", program.pid_text(), "-F", "999", "--every", "1d", "--max-size", "4k"}};
  watch.wait_for_files(1);
  const std::string first = finished_files(files_).front();
  wait_until([&] { return !exists(first); }, "the first file to go");
  watch.stop();
  std::uint64_t bytes = 0;
  for (const std::string& file : finished_files(files_)) bytes += std::filesystem::file_size(file);
  EXPECT_THAT(bytes, testing::AllOf(testing::Gt(0U), testing::Le(4096U)));
}

TEST_F(Watching, OverItsBudgetItLowersTheFrequencyAndTotalsStayRight) {
  Burner program;
  Watch watch{files_, program.as_target() + with_metrics() +
                          Command{"-F", "3999", "--cpu-budget", "0.00001"}};
  program.burn(kSecond);
  watch.wait_for_log("lowered the frequency from 3999 to 999 Hz");
  program.burn(2 * kSecond);
  watch.stop();
  const Profile profile = must(load_profile({files_}));
  EXPECT_NEAR(total_of(profile), program.used(), 0.03 * program.used());
  EXPECT_LT(profile.samples.size(), 3999U * 2);
  EXPECT_THAT(profile.notes, testing::Contains(HasSubstr("over its budget")));
  EXPECT_LE(metric("frequency_hertz"), 999U);
}

TEST_F(Watching, AWaitThatGoesOnIsCutIntoEachFile) {
  const Child sleeper{{"sleep", "600"}};
  Watch watch{files_, kEachSecond + Command{"-p", sleeper.pid_text(), "-e", "wall"}};
  watch.wait_for_files(4);
  watch.stop();
  const auto files = finished_files(files_);
  for (std::size_t i = 1; i < files.size(); ++i) {
    const Profile profile = must(load_profile({files[i]}));
    EXPECT_NEAR(total_of(profile), static_cast<double>(profile.duration), 0.2 * kSecond);
  }
  EXPECT_NEAR(total_of(must(load_profile({files_ + "@1.25..2.75"}))), 1.5 * kSecond, 0.2 * kSecond);
}

TEST_F(Watching, ASpikeInOneContainerIsFoundByItsTimeAndDiffNamesTheMethod) {
  IN_OWN_NAMESPACES();
  const TempCgroup cgroup{exists("/sys/fs/cgroup/cgroup.controllers") ? CgroupVersion::kV2
                                                                      : CgroupVersion::kV1};
  const auto contained = [&](char digit, const Command& command) {
    return start_ready(cgroup.inside(command, "docker-" + std::string(64, digit) + ".scope"));
  };
  const Command steady = java_main(default_jdk(), "workloads.Waiting") + Command{"duty"};
  const Child spiking = contained('a', java_workload(default_jdk(), "split") + Command{"600"});
  spiking.signal(SIGSTOP);
  const Child others[] = {contained('b', steady), contained('c', steady)};
  Watch watch{files_, kEachSecond + Command{"--cgroup", cgroup.directory(), "-F", "199"}};
  watch.wait_for_files(3);
  const auto elapsed = [&] {
    return fmt::format("{}ns",
                       now(CLOCK_REALTIME) - must(load_profile({files_})).info.start_unix_time);
  };
  const std::string from = elapsed();
  spiking.signal(SIGCONT);
  spiking.wait_for_cpu(2 * kSecond);
  spiking.signal(SIGSTOP);
  const std::string to = elapsed();
  watch.wait_for_files(2);

  const Stacks during = stacks_of(files_, {"--by", "container", "--from", from, "--to", to});
  EXPECT_GT(during.rooted_at("aaaa*").with_chain(kSplitChain).total(), 300) << during;
  EXPECT_GT(during.rooted_at("bbbb*").total(), 0) << during;
  const Stacks before = stacks_of(files_, {"--by", "container", "--to", from});
  EXPECT_EQ(before.rooted_at("aaaa*").total(), 0) << before;
  const std::string diff =
      output_of({jvmbpf_program(), "diff", files_ + "@.." + from, files_ + "@" + from + ".." + to});
  EXPECT_EQ(diff.find("workloads."), diff.find("workloads.Split.seventy")) << diff;
  EXPECT_THAT(diff, HasSubstr("workloads.Split.seventy"));
}

// A cgroup with a memory limit and no swap.
class MemoryLimit {
 public:
  explicit MemoryLimit(const std::string& bytes) {
    const bool is_v2 = exists("/sys/fs/cgroup/cgroup.controllers");
    directory_ =
        is_v2 ? "/sys/fs/cgroup/jvmbpf-test-XXXXXX" : "/sys/fs/cgroup/memory/jvmbpf-test-XXXXXX";
    if (::mkdtemp(directory_.data()) == nullptr) throw_errno("cannot create", directory_);
    write_file(directory_ + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes"), bytes);
    std::ofstream{directory_ + (is_v2 ? "/memory.swap.max" : "/memory.swappiness")} << "0";
  }
  MemoryLimit(const MemoryLimit&) = delete;
  ~MemoryLimit() { ::rmdir(directory_.c_str()); }
  [[nodiscard]] Command inside(const Command& command) const {
    return Command{"sh", "-c", R"(echo $$ >"$0/cgroup.procs" && exec "$@")", directory_} + command;
  }

 private:
  std::string directory_;
};

TEST_F(Watching, AJvmKilledAtItsMemoryLimitLeavesItsGrowthItsLeakAndTheKill) {
  const MemoryLimit limit{"180M"};
  Child jvm = start_ready(limit.inside(java_main(default_jdk(), "workloads.Leaks")));
  const Child bystander{{"sleep", "600"}};
  Watch watch{files_, kEachSecond + Command{"-p", jvm.pid_text() + "," + bystander.pid_text(), "-e",
                                            "cpu", "-e", "leaks"}};
  wait_for_malloc_hooks(jvm);
  watch.wait_for_files(1);
  jvm.send_line("fill");
  ASSERT_EQ(jvm.wait().status, 128 + SIGKILL);
  watch.wait_for_files(6);
  watch.stop();

  const Profile profile = must(load_profile({files_}));
  std::vector<std::int64_t> resident;
  std::int64_t kills = 0;
  for (const Gauge& gauge : profile.gauges) {
    if (gauge.name == "memory.rss") resident.push_back(gauge.value);
    if (gauge.name == "oom_kills") kills += gauge.value;
  }
  ASSERT_FALSE(resident.empty());
  EXPECT_GT(std::ranges::max(resident) - resident.front(), 80'000'000);
  EXPECT_EQ(kills, 1);
  EXPECT_THAT(run_jvmbpf({"report", files_}).out,
              ::testing::ContainsRegex("OOM killer(.|\n)*ended[ \n]+then"));
  const auto leaked = [&](const Command& range) {
    const Command report{jvmbpf_program(), "report", files_, "-f", "folded", "-e", "leaks"};
    return Stacks::parse(output_of(report + range))
        .with_in_order({"*Leaks.fillMemory", "*Leaks.leak", "malloc"})
        .total();
  };
  EXPECT_THAT(leaked({}), testing::AllOf(testing::Gt(100'000'000), testing::Lt(220'000'000)));
  EXPECT_EQ(leaked({"--from", "-1"}), 0);
}

}  // namespace
}  // namespace jvmbpf::test
