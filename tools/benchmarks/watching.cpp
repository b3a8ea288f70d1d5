// What `watch` costs in the long run, and how fast its directory answers.
#include <algorithm>
#include <fstream>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/watcher.h"
#include "tools/benchmarks/benchmarks.h"
#include "userspace/formats/history.h"
#include "userspace/formats/input.h"
#include "userspace/formats/recording/recording_writer.h"

namespace jvmbpf::bench {
namespace {

constexpr Nanos kOneMinute = 60 * kSecond;

Child repeated(const Command& command, const std::string& pause) {
  return Child{Command{"sh", "-c", R"(while "$@" >/dev/null; do sleep $0; done)", pause} + command};
}

void read_holdings(const Child& watch, const std::string& when, Results& results) {
  double descriptors = 0;
  std::map<double, double> map_bytes;  // By id, since several descriptors share a map.
  for (const auto& entry : std::filesystem::directory_iterator{proc_path(watch.pid(), "fdinfo")}) {
    ++descriptors;
    const auto info = read_file(entry.path());
    if (info && info->find("map_type:") != std::string::npos) {
      map_bytes[sum_after(*info, "map_id:")] = sum_after(*info, "memlock:");
    }
  }
  double maps = 0;
  for (const auto& [id, bytes] : map_bytes) maps += bytes / kMegabyte;
  const auto add = [&](const std::string& what, double value, const char* unit) {
    results.add({what + when, value, unit, {}, when == ", late" ? what + ", early" : ""});
  };
  add("resident", resident_megabytes(watch), "MB");
  add("descriptors", descriptors, "");
  add("BPF maps", maps, "MB");
}

// The samples of `source`, spread over the minute from `start`.
void write_as_minute(const Profile& source, Nanos start, const std::string& path) {
  std::ofstream file{path, std::ios::binary};
  RecordingInfo info = source.info;
  info.start_unix_time = start;
  auto writer = must(RecordingWriter::create(info, source.frames, [&](std::string_view bytes) {
    file << bytes;
    return Result<void>{};
  }));
  for (const Event& event : source.events) writer.add_event(event);
  for (const Process& process : source.processes) writer.add_process(process);
  for (const Thread& thread : source.threads) writer.add_thread(thread);
  const Nanos step = kOneMinute / std::ssize(source.samples);
  Nanos time = 0;
  for (const Sample& sample : source.samples) {
    std::vector<FrameId> frames;
    for (StackId at = sample.stack; at != kEmptyStack; at = source.stacks[raw(at)].parent) {
      frames.push_back(source.stacks[raw(at)].frame);
    }
    writer.add_sample(
        {.thread = sample.thread, .time = time, .weight = sample.weight, .frames = frames});
    time += step;
    if (time % kSecond < step) must(writer.flush(time));
  }
  must(writer.finish(kOneMinute));
}

}  // namespace

void endless_watch(Effort effort, Results& results) {
  const Child lasting =
      start_ready(java_main(default_jdk(), "workloads.Waiting") + Command{"duty", "20"});
  const Child compilers = repeated(java_workload(default_jdk(), "javac") + Command{"2"}, "40");
  const Child short_jvms = repeated(short_lived_jvm(default_jdk()), "5");
  const Child short_programs = repeated(native_workload("spin", 0.02), "0.4");

  const TempDir directory;
  // With its usual budget, it could meet the target by sampling less.
  Watch watch{directory.path(),
              {"-a", "--cpu-budget", "100", "--every", effort.quick ? "2" : "1m"}};
  // Six parts. The first, in which caches fill, counts only for CPU time and the peak.
  const double seconds = seconds_taken([&] {
    for (int part = 1; part <= 6; ++part) {
      for (int reading = 0; reading < effort.rounds(100); ++reading) {
        pause_for(effort.seconds(3, 2));
        if (part == 2 || part == 6)
          read_holdings(watch.child(), part == 2 ? ", early" : ", late", results);
      }
    }
  });
  if (!compilers.running() || !short_jvms.running() || !short_programs.running()) {
    throw std::runtime_error("a workload failed");
  }
  const double used = all_cpu_seconds(watch.child());
  const double counted_twice = resident_bytes_of_bpf_maps(watch.child());
  watch.stop();

  const RecordingFacts facts = facts_of(directory.path());
  results.add({"recorder CPU", 100 * used / seconds / std::thread::hardware_concurrency(),
               "% of the machine", complete_percent(facts)});
  results.add({"peak with BPF maps",
               (facts.peak_rss_bytes + facts.bpf_map_bytes - counted_twice) / kMegabyte, "MB"});
  for (const std::string& file : finished_files(directory.path())) {
    results.add({"a file", file_size(file) / 1000, "kB"});
    results.add({"samples in a file", static_cast<double>(facts_of(file).samples), ""});
  }
  results.require_at_most("recorder CPU", 0.15);
  results.require_at_most("peak with BPF maps", 100);
  for (const std::string what : {"resident", "descriptors", "BPF maps"}) {
    results.require_at_most("growth of " + what, results.ratio(what + ", late"), 1.05);
  }
}

void history_query(Effort effort, Results& results) {
  constexpr Nanos kBusyCores = 16;
  constexpr Nanos kMinutes = 24 * 60, kFirstAsked = 190;
  const Child jvm = start_javac(effort);
  Recorder recorder = record_cpu_time(jvm, kBusyCores * 19 * kOneMinute / 1999, {"-F", "1999"});
  const Profile source = must(load_profile({recorder.file()}));

  // A file that the query has no need to open is a link to the one before it.
  const TempDir directory;
  const Nanos start = (now(CLOCK_REALTIME) / kOneMinute - kMinutes) * kOneMinute;
  std::string previous;
  for (Nanos minute = 0; minute < kMinutes; ++minute) {
    const Nanos time = start + minute * kOneMinute;
    const std::string path = directory / HistoryFile::named_for(time, kOneMinute).name;
    if (minute == 0 || (minute >= kFirstAsked - 1 && minute <= kFirstAsked + 5)) {
      write_as_minute(source, time, path);
    } else {
      std::filesystem::create_hard_link(previous, path);
    }
    previous = path;
  }
  results.add({"a minute of 16 cores busy with javac", file_size(previous) / 1000, "kB"});
  results.add({"samples in it", static_cast<double>(source.samples.size()), ""});

  const Command range{"--from", "190m", "--to", "195m"};
  if (stacks_of(directory.path(), range).total() != 5 * std::ssize(source.samples)) {
    throw std::runtime_error("the query gave the wrong samples");
  }
  for (const std::string format : {"text", "html"}) {
    const Command report{jvmbpf_program(), "report", directory.path(), "-f", format};
    for (int round = 0; round < effort.rounds(5); ++round) {
      results.add({"to " + format, seconds_taken([&] { output_of(report + range); }), "s"});
    }
    results.require_at_most("to " + format, 2);
  }
}

}  // namespace jvmbpf::bench
