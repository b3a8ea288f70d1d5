// The CPU time that no stack accounts for: idle, stolen, and withheld by a cgroup's limit.

#include <cinttypes>
#include <cstdio>
#include <map>

#include "base/file.h"
#include "userspace/batch/collector.h"
#include "userspace/resolver/sampled_processes.h"

namespace jvmbpf {
namespace {

std::optional<Nanos> throttled_time(const std::string& directory) {
  const auto statistics = read_file(directory + "/cpu.stat");
  if (!statistics) return std::nullopt;
  if (const auto v2 = number_after(*statistics, "throttled_usec ")) return *v2 * kMicrosecond;
  return number_after(*statistics, "throttled_time ");
}

class TimeGauges final : public Collector {
 public:
  explicit TimeGauges(SampledProcesses& processes) : processes_(processes) {}

  void count_from(Nanos start) override {
    Batch baseline;
    read_machine(start, baseline);
  }

  void each_chunk(Nanos time, Batch& batch) override {
    if (has_ended_) return;
    read_machine(time, batch);
    processes_.for_each([&](ProcessImage& image) {
      if (image.sampled->last_sample > time - 10 * kSecond)
        read_throttling(*image.sampled, time, batch);
    });
    std::erase_if(throttling_, [&](const auto& entry) { return entry.second.read_at < time; });
  }

  void count_until(Nanos end, Batch& batch) override {
    each_chunk(end, batch);
    has_ended_ = true;
  }

 private:
  struct Throttling {
    std::optional<Nanos> total;
    Nanos read_at = 0;
  };

  void read_machine(Nanos time, Batch& batch) {
    const auto text = read_file("/proc/stat");
    std::int64_t idle = 0, io_wait = 0, stolen = 0;
    if (!text ||
        std::sscanf(text->c_str(), "cpu %*s %*s %*s %" SCNd64 " %" SCNd64 " %*s %*s %" SCNd64,
                    &idle, &io_wait, &stolen) != 3) {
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

  void read_throttling(const SampledProcess& process, Nanos time, Batch& batch) {
    // The limit may be an ancestor's, as with a pod.
    const auto own = mounts_.controller_directory("cpu", process.cgroups);
    for (const std::string& directory : directory_and_ancestors(own.value_or(""))) {
      Throttling& known = throttling_[directory];
      if (std::exchange(known.read_at, time) == time) return;
      const auto total = throttled_time(directory);
      if (total && known.total && *total > *known.total) {
        batch.readings.push_back({kGaugeThrottled, process.slot, time, *total - *known.total});
      }
      known.total = total;
    }
  }

  SampledProcesses& processes_;
  CgroupMounts mounts_ = CgroupMounts::read();
  Nanos idle_ = 0;
  Nanos stolen_ = 0;
  bool has_ended_ = false;
  std::map<std::string, Throttling> throttling_;  // By directory.
};

}  // namespace

std::unique_ptr<Collector> make_time_gauges(SampledProcesses& processes) {
  return std::make_unique<TimeGauges>(processes);
}

}  // namespace jvmbpf
