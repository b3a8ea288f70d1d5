// Each JVM's own timeline: GC pauses, safepoints, compilations and class loading.

#include <limits>
#include <map>

#include "base/clock.h"
#include "userspace/batch/collector.h"
#include "userspace/events/jvms.h"
#include "userspace/resolver/sampled_processes.h"
#include "userspace/runtimes/hotspot/timeline/jvm_watch.h"

namespace jvmbpf {
namespace {

class JvmTimeline final : public Collector {
 public:
  explicit JvmTimeline(SampledProcesses& processes) : processes_(processes) {}

  Result<void> start(Batch& batch) override {
    since_ = now();
    search(since_, batch);
    return {};
  }

  void count_from(Nanos start) override {
    since_ = start;
    for_each_watch([&](JvmWatch& watch) { watch.count_from(start); });
  }

  void each_round(Batch& batch) override {
    const Nanos time = now();
    if (time >= next_search_) search(time, batch);
    for_each_watch([&](JvmWatch& watch) { watch.poll(time, batch); });
  }

  void each_chunk(Nanos time, Batch& batch) override {
    for_each_watch([&](JvmWatch& watch) { watch.read_all(time, batch); });
  }

  void count_until(Nanos end, Batch& batch) override {
    for_each_watch([&](JvmWatch& watch) { watch.finish(end, batch); });
    watched_.clear();
    next_search_ = std::numeric_limits<Nanos>::max();
  }

  [[nodiscard]] Nanos wants_round_by() const override {
    Nanos soonest = Collector::wants_round_by();
    for (const auto& [key, jvm] : watched_) {
      soonest = std::min(soonest, jvm.watch->hurried_poll().value_or(soonest));
    }
    return soonest;
  }

 private:
  static constexpr Nanos kSearchInterval = 20 * kMillisecond;

  struct Watched {
    std::weak_ptr<SampledProcess> process;  // It owns the memory that the watch reads.
    std::unique_ptr<JvmWatch> watch;
  };

  void search(Nanos time, Batch& batch) {
    next_search_ = time + kSearchInterval;
    processes_.for_each_with_runtime([&](const std::shared_ptr<SampledProcess>& process) {
      if (!watched_.contains(process->key)) begin_watching(process, batch);
    });
  }

  void begin_watching(const std::shared_ptr<SampledProcess>& process, Batch& batch) {
    if (jvm_of(*process) == nullptr) return;
    const Jvm& jvm = *jvm_of(*process);
    if (jvm.vm() == nullptr || !JvmWatch::can_begin(*jvm.vm(), jvm.memory())) return;
    watched_[process->key] = {
        process, std::make_unique<JvmWatch>(process->description.pid, *jvm.vm(), jvm.memory(),
                                            process->slot, since_, batch)};
  }

  template <typename Visit>
  void for_each_watch(Visit visit) {
    std::erase_if(watched_, [](const auto& entry) { return entry.second.process.expired(); });
    for (auto& [key, jvm] : watched_) visit(*jvm.watch);
  }

  SampledProcesses& processes_;
  Nanos since_ = 0;
  Nanos next_search_ = 0;
  std::map<std::uint64_t, Watched> watched_;  // By SampledProcess::key.
};

}  // namespace

std::unique_ptr<Collector> make_jvm_timeline(SampledProcesses& processes) {
  return std::make_unique<JvmTimeline>(processes);
}

}  // namespace jvmbpf
