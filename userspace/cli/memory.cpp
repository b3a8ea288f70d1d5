#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/memory_output.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/cli/start_and_stop.h"
#include "userspace/formats/output.h"
#include "userspace/ledger/forecast.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/system/procfs.h"
#include "userspace/target/target.h"

namespace jvmbpf {
namespace {

struct MemoryArguments {
  SamplingArguments sampling;
  std::string duration;
  bool json = false;
};

struct Ledgers {
  std::vector<ProcessLedger> processes;
  std::map<Pid, LedgerReader> readers;
};

// One that was read during a collection lacks the direct buffers, which would look like growth.
Result<Ledger> read_comparable(LedgerReader& reader) {
  for (const Nanos deadline = now() + 2 * kSecond;;) {
    TRY_VALUE(ledger, reader.read({.parts = true}));
    if (ledger.is_comparable || now() > deadline) return ledger;
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  }
}

Result<void> add_ledger(Pid pid, bool keeps_reader, Ledgers& ledgers) {
  TRY_VALUE(reader, LedgerReader::open(pid));
  TRY_VALUE(ledger, read_comparable(reader));
  ledgers.processes.push_back({pid,
                               main_class_or_jar(pid).value_or(read_program_name(pid).value_or("")),
                               std::move(ledger)});
  if (keeps_reader) ledgers.readers.emplace(pid, std::move(reader));
  return {};
}

Result<Ledgers> first_ledgers(const Target& target, bool keeps_readers) {
  Ledgers ledgers;
  for (const Pid pid : target.current_processes()) {
    if (raw(pid) == static_cast<std::uint32_t>(::getpid()) ||
        (target.named_processes().empty() && !resident_bytes(pid)))
      continue;
    const auto added = add_ledger(pid, keeps_readers, ledgers);
    if (added || (target.named_processes().empty() && is_ending(pid))) continue;
    const Error error = Error{
        fmt::format("cannot read the memory of process {}: {}", raw(pid), added.error().message())};
    if (target.named_processes().size() == 1)
      return added.error().is_denied() ? error.with_hint("run it as root, with CAP_SYS_PTRACE")
                                       : error;
    print_message("warning: " + error.text());
  }
  if (ledgers.processes.empty())
    return Error{"the target has no process whose memory can be read"}.with_hint(
        "run it as root, and check the target");
  return ledgers;
}

// Also on the way, since a process may be killed before the end.
Result<void> follow(Nanos duration, Ledgers& ledgers) {
  constexpr Nanos kPausePerWork = 50;
  TRY_VALUE(signals, watch_stop_signals());
  for (ProcessLedger& process : ledgers.processes) process.first = process.last;
  const Nanos end = now() + duration;
  Nanos pause = kSecond;
  for (bool is_last = false; !is_last && !ledgers.readers.empty();) {
    pollfd stop{signals.get(), POLLIN, 0};
    is_last =
        ::poll(&stop, 1,
               static_cast<int>(std::clamp<Nanos>(end - now(), 0, pause) / kMillisecond + 1)) > 0 ||
        now() >= end;
    const Nanos cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
    for (ProcessLedger& process : ledgers.processes) {
      if (process.has_ended) continue;
      auto ledger = read_comparable(ledgers.readers.at(process.pid));
      process.has_ended = !ledger;
      if (!ledger) {
        ledgers.readers.erase(process.pid);
      } else if (ledger->is_comparable == process.last.is_comparable) {
        process.last = std::move(*ledger);
      } else if (ledger->is_comparable && !is_last) {
        process.first = process.last = std::move(*ledger);
      }
    }
    pause = std::clamp(kPausePerWork * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_time), kSecond,
                       600 * kSecond);
  }
  return {};
}

void add_limit(ProcessLedger& process, bool is_container) {
  const std::string directory = memory_cgroup_of(process.pid);
  process.cgroup = read_cgroup_memory(directory);
  if (process.cgroup && !process.cgroup->limit && !is_container) process.cgroup.reset();
  if (process.first && process.first->time < process.last.time && !process.has_ended)
    process.seconds_to_limit =
        seconds_to_fill(spare_memory(UINT64_MAX, directory), *process.first, process.last);
}

Result<int> run_memory(const MemoryArguments& arguments) {
  if (!arguments.sampling.names_a_target())
    return usage_error("memory needs a target")
        .with_hint("give -a, -p PID, --cgroup PATH or --container NAME");
  TRY_VALUE(options, arguments.sampling.parse());
  TRY_VALUE(duration, parse_duration_option(arguments.duration));
  TRY_VALUE(target, Target::find(options.target, nullptr));
  raise_descriptor_limit();
  TRY_VALUE(ledgers, first_ledgers(target, duration.has_value()));
  if (duration) TRY(follow(*duration, ledgers));
  std::ranges::stable_sort(ledgers.processes, std::greater{},
                           [](const ProcessLedger& each) { return each.last.rss; });
  for (ProcessLedger& process : ledgers.processes)
    add_limit(process, target.kind() == TARGET_CGROUPS);
  TRY(write_to_path("", [&](Output& out) -> Result<void> {
    out.write(arguments.json ? memory_json(ledgers.processes) : memory_text(ledgers.processes));
    return {};
  }));
  return 0;
}

}  // namespace

Command memory_command() {
  const auto arguments = std::make_shared<MemoryArguments>();
  std::vector<Option> options =
      arguments->sampling.only({"--all", "--pid", "--cgroup", "--container"});
  options.push_back(
      {"-d,--duration", "TIME", "Watch for that long, and say what grew.", &arguments->duration});
  options.push_back({"--json", "", "Print JSON, for scripts.", &arguments->json});
  return {.name = "memory",
          .usage = "TARGET [-d TIME] [--json]",
          .summary = "Say who owns each process's resident memory, and what grows",
          .description =
              "TARGET is -a, -p, --cgroup or --container. It only reads, from outside: there is no "
              "agent, flag or pause.",
          .options = std::move(options),
          .examples = {{"sudo jvmbpf memory -p shop.jar -d 60",
                        "Why is it near its limit, and when will it be there?"}},
          .run = [arguments] { return run_memory(*arguments); }};
}

}  // namespace jvmbpf
