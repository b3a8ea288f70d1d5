#include "userspace/system/kernel_events.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "base/file.h"
#include "userspace/system/perf_event.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kTrialPeriod = 1'000'000;

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kCounterAliases{{
    {"cpu-cycles", "cycles"},
    {"branch-instructions", "branches"},
    {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"idle-cycles-backend", "stalled-cycles-backend"},
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"migrations", "cpu-migrations"},
}};

// Each list is in the order of its enum in linux/perf_event.h.
std::vector<Counter> list_named_counters() {
  std::vector<Counter> counters;
  const auto add = [&](std::uint32_t type, std::initializer_list<const char*> names) {
    std::uint64_t config = 0;
    for (const char* name : names) counters.push_back({name, type, config++});
  };
  add(PERF_TYPE_HARDWARE,
      {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
       "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"});
  add(PERF_TYPE_SOFTWARE,
      {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
       "minor-faults", "major-faults", "alignment-faults", "emulation-faults"});
  constexpr std::array kCaches{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr std::array kAccesses{"loads", "stores", "prefetches"};
  constexpr std::array kMisses{"load-misses", "store-misses", "prefetch-misses"};
  for (std::uint64_t cache = 0; cache < kCaches.size(); ++cache) {
    for (std::uint64_t operation = 0; operation < kAccesses.size(); ++operation) {
      const std::uint64_t config = cache | operation << 8;
      counters.push_back(
          {fmt::format("{}-{}", kCaches[cache], kAccesses[operation]), PERF_TYPE_HW_CACHE, config});
      counters.push_back({fmt::format("{}-{}", kCaches[cache], kMisses[operation]),
                          PERF_TYPE_HW_CACHE, config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16});
    }
  }
  return counters;
}

// Where it is not mounted, this mounts it nowhere: the mount lives only in the descriptor.
Result<Fd> open_tracefs() {
  if (::access("/sys/kernel/tracing/events", R_OK) == 0)
    return open_directory("/sys/kernel/tracing");
  const Fd context{static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC))};
  if (context &&
      ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0) {
    Fd mount{static_cast<int>(
        ::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY))};
    if (mount) return mount;
  }
  return Error::from_errno("cannot read the kernel's list of tracepoints")
      .with_hint("run as root, or mount tracefs on /sys/kernel/tracing");
}

}  // namespace

bool Counter::is_clock() const {
  return type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool Counter::reports_each_event() const { return type == PERF_TYPE_SOFTWARE && !is_clock(); }

perf_event_attr Counter::attributes() const {
  perf_event_attr attributes{};
  attributes.type = type;
  // On a CPU, as against in a task, the two clocks are one.
  attributes.config = is_clock() ? std::uint64_t{PERF_COUNT_SW_CPU_CLOCK} : config;
  attributes.exclude_guest = type != PERF_TYPE_SOFTWARE;
  return attributes;
}

Result<void> Counter::check() const {
  perf_event_attr trial = attributes();
  trial.sample_period = kTrialPeriod;
  trial.disabled = 1;
  TRY_VALUE(cpus, online_cpus());
  TRY(open_cpu_event(trial, cpus.front()));
  return {};
}

const std::vector<Counter>& named_counters() {
  static const std::vector<Counter> counters = list_named_counters();
  return counters;
}

std::optional<Counter> find_counter(std::string_view name) {
  for (const auto& [alias, usual] : kCounterAliases) {
    if (name == alias) name = usual;
  }
  const auto known = std::ranges::find(named_counters(), name, &Counter::name);
  if (known != named_counters().end()) return *known;
  if (!name.starts_with('r')) return std::nullopt;
  Counter coded{std::string{name}, PERF_TYPE_RAW};
  name.remove_prefix(name.starts_with("r0x") ? 3 : 1);
  const auto [end, failure] = std::from_chars(name.begin(), name.end(), coded.config, 16);
  if (failure != std::errc{} || end != name.end()) return std::nullopt;
  return coded;
}

std::vector<std::string> available_counters() {
  std::vector<std::string> names;
  for (const Counter& counter : named_counters()) {
    if (counter.check()) names.push_back(counter.name);
  }
  return names;
}

Result<std::vector<std::string>> tracepoint_names() {
  TRY_VALUE(tracefs, open_tracefs());
  TRY_VALUE(list, read_file(fmt::format("/proc/self/fd/{}/available_events", tracefs.get())));
  std::vector<std::string> names = absl::StrSplit(list, '\n', absl::SkipEmpty());
  std::ranges::sort(names);
  return names;
}

Result<std::uint64_t> tracepoint_id(std::string_view name) {
  TRY_VALUE(tracefs, open_tracefs());
  const std::size_t colon = name.find(':');
  const auto text = read_file(fmt::format("/proc/self/fd/{}/events/{}/{}/id", tracefs.get(),
                                          name.substr(0, colon), name.substr(colon + 1)));
  std::uint64_t id = 0;
  if (name.find('/') == std::string_view::npos && text && absl::SimpleAtoi(*text, &id)) return id;
  return Error{"this kernel has no tracepoint " + std::string{name}, ENOENT};
}

std::vector<std::string> kernel_function_names() {
  std::vector<std::string> names;
  const auto list = read_file("/proc/kallsyms");
  if (!list) return names;
  for (const auto line : absl::StrSplit(*list, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t"));
    if (words.size() < 3 || (words[1] != "t" && words[1] != "T")) continue;
    if (!words[2].starts_with("__pfx_")) names.push_back(words[2]);  // Padding before a function.
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace jvmbpf
