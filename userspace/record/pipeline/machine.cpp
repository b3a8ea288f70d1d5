#include "userspace/record/pipeline/machine.h"

#include <absl/strings/ascii.h>
#include <sys/utsname.h>

#include <cinttypes>
#include <cstdio>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

std::string text_of(const std::string& path) {
  auto text = read_file(path);
  return text ? std::move(*text) : "";
}

std::string cpu_model() {
  std::string first(4096, '\0');  // All of it takes long on a large machine.
  const auto info = open_read_only("/proc/cpuinfo");
  if (!info || ::read(info->get(), first.data(), first.size()) < 0) return "";
  const std::size_t colon = first.find(':', first.find("model name"));
  if (colon == std::string::npos) return "";
  return std::string{
      absl::StripAsciiWhitespace(first.substr(colon + 1, first.find('\n', colon) - colon))};
}

std::optional<Nanos> throttled_time(const std::string& directory) {
  const std::string statistics = text_of(directory + "/cpu.stat");
  if (const auto v2 = number_after(statistics, "throttled_usec ")) return *v2 * kMicrosecond;
  return number_after(statistics, "throttled_time ");
}

}  // namespace

RecordingInfo describe_machine() {
  utsname names{};
  ::uname(&names);
  return {.jvmbpf_version = JVMBPF_VERSION,
          .host = names.nodename,
          .kernel = names.release,
          .architecture = names.machine,
          .cpu_model = cpu_model(),
          .clock_source = std::string{absl::StripAsciiWhitespace(
              text_of("/sys/devices/system/clocksource/clocksource0/current_clocksource"))},
          .cpus = static_cast<std::uint32_t>(::sysconf(_SC_NPROCESSORS_ONLN)),
          .memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize())};
}

TimeGauges::TimeGauges() {
  Batch baseline;
  read_machine(0, baseline);
}

void TimeGauges::read_machine(Nanos time, Batch& batch) {
  std::int64_t idle = 0, io_wait = 0, stolen = 0;
  if (std::sscanf(text_of("/proc/stat").c_str(),
                  "cpu %*s %*s %*s %" SCNd64 " %" SCNd64 " %*s %*s %" SCNd64, &idle, &io_wait,
                  &stolen) != 3) {
    return;
  }
  const Nanos tick = kSecond / ::sysconf(_SC_CLK_TCK);
  const auto report = [&](const char* name, Nanos total, Nanos& previous) {
    batch.readings.push_back({name, nullptr, time, std::max<Nanos>(total - previous, 0)});
    previous = total;
  };
  report(kGaugeIdle, (idle + io_wait) * tick, idle_);
  report(kGaugeStolen, stolen * tick, stolen_);
}

void TimeGauges::read_throttling(SampledProcess& process, Nanos time, Batch& batch) {
  if (process.last_sample < time - 10 * kSecond) return;
  // The limit may be an ancestor's, as with a pod.
  for (auto directory = mounts_.controller_directory("cpu", process.cgroups).value_or("");
       directory.find('/') != std::string::npos; directory.resize(directory.rfind('/'))) {
    Throttling& known = throttling_[directory];
    if (std::exchange(known.read_at, time) == time) return;
    const auto total = throttled_time(directory);
    if (total && known.total && *total > *known.total) {
      batch.readings.push_back({kGaugeThrottled, process.slot, time, *total - *known.total});
    }
    known.total = total;
  }
}

void TimeGauges::forget_unused(Nanos time) {
  std::erase_if(throttling_, [&](const auto& entry) { return entry.second.read_at < time; });
}

}  // namespace jvmbpf
