// Each JVM's memory, its cgroup's, and OOM kills.

#include <fmt/core.h>

#include <map>

#include "base/clock.h"
#include "base/file.h"
#include "userspace/batch/collector.h"
#include "userspace/events/jvms.h"
#include "userspace/resolver/sampled_processes.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf {
namespace {

constexpr Nanos kCgroupLimitLifetime = 10 * kSecond;

std::optional<std::uint64_t> oom_kills_in(const std::string& directory) {
  return cgroup_number(directory, "/memory.events", "/memory.oom_control", "oom_kill ");
}

class MemoryGauges final : public Collector {
 public:
  explicit MemoryGauges(SampledProcesses& processes) : processes_(processes) {}

  Result<void> start(Batch& batch) override {
    each_chunk(now(), batch);
    return {};
  }

  void each_chunk(Nanos time, Batch& batch) override {
    report_oom_kills(time, batch);
    processes_.for_each([&](ProcessImage& image) {
      if (jvm_of(image)) read_jvm(image, time, batch);
    });
    std::erase_if(jvms_,
                  [&](const auto& entry) { return entry.second.read_at < time - 3 * kSecond; });
  }

 private:
  struct WatchedJvm {
    std::shared_ptr<ProcessSlot> slot;
    Pid pid{};
    std::string cgroup;
    std::string limited_cgroup;  // The one with the lowest limit, which may be an ancestor.
    std::optional<std::uint64_t> limit;
    Nanos limit_expires = 0;
    std::optional<std::uint64_t> oom_kills;
    Nanos read_at = 0;
  };

  void read_jvm(const ProcessImage& image, Nanos time, Batch& batch) {
    const SampledProcess& process = *image.sampled;
    const auto status = read_file(proc_path(image.pid, "status"));
    const auto kilobytes = status ? number_after(*status, "VmRSS:") : std::nullopt;
    if (!kilobytes) return;
    const auto report = [&](const char* name, std::optional<std::uint64_t> value) {
      if (value)
        batch.readings.push_back({name, process.slot, time, static_cast<std::int64_t>(*value)});
    };
    report("memory.rss", *kilobytes * 1024);
    report("threads", number_after(*status, "Threads:"));
    if (const JvmMemoryReader* reader = jvm_of(process)->memory_reader()) {
      const JvmMemory memory = reader->read();
      report("memory.heap", memory.heap);
      report("memory.heap_used", memory.heap_used);
      report("memory.metaspace", memory.metaspace);
      report("memory.code_cache", memory.code_cache);
    }

    WatchedJvm& jvm = jvms_[process.key];
    if (!jvm.slot) {
      jvm = {process.slot, image.pid,
             mounts_.controller_directory("memory", process.cgroups).value_or("")};
      jvm.oom_kills = oom_kills_in(jvm.cgroup);
    }
    jvm.read_at = time;
    if (time >= jvm.limit_expires) {
      std::tie(jvm.limited_cgroup, jvm.limit) = lowest_memory_limit(jvm.cgroup);
      jvm.limit_expires = time + kCgroupLimitLifetime;
    }
    report("memory.cgroup",
           cgroup_number(jvm.limited_cgroup, "/memory.current", "/memory.usage_in_bytes"));
    report("memory.cgroup_limit", jvm.limit);
  }

  void report_oom_kills(Nanos time, Batch& batch) {
    for (auto& [key, jvm] : jvms_) {
      const auto kills = oom_kills_in(jvm.cgroup);
      if (!kills || !jvm.oom_kills || *kills <= *jvm.oom_kills) continue;
      const std::uint64_t count = *kills - *jvm.oom_kills;
      jvm.oom_kills = kills;
      batch.readings.push_back({"oom_kills", jvm.slot, time, static_cast<std::int64_t>(count)});
      batch.notes.push_back(
          fmt::format("the kernel's OOM killer ended {} in the cgroup of JVM {}, which {}",
                      count == 1 ? "a process" : fmt::format("{} processes", count), raw(jvm.pid),
                      is_ending(jvm.pid) ? "ended then" : "lived on"));
    }
  }

  SampledProcesses& processes_;
  CgroupMounts mounts_ = CgroupMounts::read();
  std::map<std::uint64_t, WatchedJvm> jvms_;  // By SampledProcess::key.
};

}  // namespace

std::unique_ptr<Collector> make_memory_gauges(SampledProcesses& processes) {
  return std::make_unique<MemoryGauges>(processes);
}

}  // namespace jvmbpf
