#include "tools/benchmarks/profilers.h"

#include <absl/strings/str_split.h>
#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "tests/support/cgroup.h"
#include "tests/support/must.h"

namespace jvmbpf::bench {
namespace {

// Attaching, and a profiler's first look at a JVM, are no part of the steady cost.
constexpr double kSettleSeconds = 0.5;

Tally run_empty_program(const Job& job) {
  const bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                  {.code = BPF_JMP | BPF_EXIT}};
  const Fd program{
      bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "empty", "GPL", return_zero, 2, nullptr)};
  if (!program) throw_errno("cannot load the empty program");

  perf_event_attr clock{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof(clock), .config = PERF_COUNT_SW_CPU_CLOCK};
  clock.sample_period = kSecond / job.hz;
  std::vector<Fd> events;
  for (int cpu = 0; cpu < ::sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    Fd event{static_cast<int>(
        ::syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC))};
    if (!event && errno == ENODEV) continue;  // That CPU is offline.
    if (!event || ::ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program.get()) != 0) {
      throw_errno("cannot attach the empty program");
    }
    events.push_back(std::move(event));
  }
  job.work();
  return {};
}

Tally tally_folded(const Job& job, const Stacks& all, const Stacks& thread,
                   const std::string& file) {
  return {static_cast<double>(thread.total()),
          static_cast<double>(thread.complete().with(job.managed_root).total()), file_size(file),
          static_cast<double>(all.total())};
}

Tally run_jvmbpf_in_mode(const Job& job, const std::string& mode) {
  Recorder recorder{{"-p", job.process.pid_text(), "-F", std::to_string(job.hz), "--java", mode}};
  pause_for(kSettleSeconds);
  job.work();
  recorder.stop();
  const Stacks all = recorder.stacks({"--by", "thread"});
  return tally_folded(job, all, all.rooted_at(job.thread), recorder.file());
}

// For output that has an empty line after each sample.
Tally tally_paragraphs(const std::string& text, const std::string& thread_mark,
                       const std::string& root_mark, const std::string& file) {
  Tally tally{.file_bytes = file_size(file)};
  for (const auto& sample : absl::StrSplit(text, "\n\n", absl::SkipWhitespace())) {
    ++tally.samples_in_file;
    if (sample.find(thread_mark) == std::string::npos) continue;
    ++tally.samples;
    if (sample.find(root_mark) != std::string::npos) ++tally.complete;
  }
  return tally;
}

Tally run_perf(const Job& job, const std::string& call_graph) {
  const TempDir directory;
  const std::string file = directory / "perf.data";
  // perf starts the command once it is sampling, and stops when the command has read its line.
  Child perf =
      start_ready({"perf", "record", "-e", "cpu-clock", "-F", std::to_string(job.hz),
                   "--call-graph", call_graph, "--no-buildid", "--no-buildid-cache", "-o", file,
                   "-p", job.process.pid_text(), "--", "sh", "-c", "echo ready; read line"});
  pause_for(kSettleSeconds);
  job.work();
  perf.send_line("");
  perf.wait();
  return tally_paragraphs(
      output_of({"perf", "script", "-i", file, "--no-inline", "-F", "comm,ip,sym"}),
      job.thread + " ", job.native_root, file);
}

Tally run_flight_recorder(const Job& job) {
  const TempDir directory;
  const std::string file = directory / "flight.jfr";
  const std::string settings = directory.write("samples.jfc", R"(<configuration version="2.0">
    <event name="jdk.ExecutionSample">
      <setting name="enabled">true</setting><setting name="period">1 ms</setting>
    </event></configuration>)");
  const Command jcmd = {default_jdk().tool("jcmd"), job.process.pid_text()};
  output_of(jcmd + Command{"JFR.configure", "stackdepth=2048"});
  output_of(jcmd + Command{"JFR.start", "name=bench", "settings=" + settings});
  pause_for(kSettleSeconds);
  job.work();
  output_of(jcmd + Command{"JFR.stop", "name=bench", "filename=" + file});
  return tally_paragraphs(output_of({default_jdk().tool("jfr"), "print", "--events",
                                     "jdk.ExecutionSample", "--stack-depth", "2048", file}),
                          "sampledThread = \"" + job.thread + '"', "java.lang.Thread.run()", file);
}

Tally run_async_profiler(const Job& job) {
  const TempDir directory;
  const std::string file = directory / "async.folded";
  output_of({"asprof", "start", "-e", "cpu", "-t", "-i", std::to_string(kSecond / job.hz),
             job.process.pid_text()});
  pause_for(kSettleSeconds);
  job.work();
  output_of({"asprof", "stop", "-t", "-o", "collapsed", "-f", file, job.process.pid_text()});
  const Stacks all = Stacks::parse(must(read_file(file, std::size_t{1} << 30)));
  return tally_folded(job, all, all.rooted_at("[" + job.thread + " *"), file);
}

}  // namespace

Profiler empty_bpf_program() { return {kFloorName, run_empty_program}; }

Profiler jvmbpf_on_another_cgroup() {
  return {"jvmbpf --cgroup OTHER", [](const Job& job) {
            const TempCgroup other{CgroupVersion::kV2};
            Recorder recorder{{"--cgroup", other.directory(), "-F", std::to_string(job.hz)}};
            pause_for(kSettleSeconds);
            job.work();
            recorder.stop();
            return Tally{};
          }};
}

std::vector<Profiler> all_profilers() {
  std::vector<Profiler> profilers = {
      {kPerfName,
       [](const Job& job) { return run_perf(job, "fp"); },
       {"-XX:+PreserveFramePointer"}},
      {"perf record --call-graph dwarf", [](const Job& job) { return run_perf(job, "dwarf"); }},
      {"Flight Recorder", run_flight_recorder, {}, 1000}};
  if (on_path("asprof")) profilers.push_back({"async-profiler", run_async_profiler});
  for (const std::string mode : {"auto", "outside", "agct"}) {
    profilers.push_back({kJvmbpfName + (mode == "auto" ? "" : " --java " + mode),
                         [mode](const Job& job) { return run_jvmbpf_in_mode(job, mode); }});
  }
  return profilers;
}

}  // namespace jvmbpf::bench
