#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "userspace/events/event_source.h"
#include "userspace/events/jvms.h"

namespace jvmbpf {

// Samples unmounted virtual threads from the heap, about ten times a second. All events share one.
class VirtualThreadSampler {
 public:
  // The sample has all but its event, and stands for the time since the JVM's last tick.
  using Taker = std::function<void(SampledProcess&, const UnmountedThread&, StagedSample, Batch&)>;
  // The ids of threads that each tick must sample, by SampledProcess::key.
  using Wanted = std::function<std::vector<std::uint64_t>(std::uint64_t process_key)>;

  explicit VirtualThreadSampler(Session& session) : session_(session) {}

  void add_taker(Taker taker) { takers_.push_back(std::move(taker)); }
  void set_wanted(Wanted wanted) { wanted_ = std::move(wanted); }
  [[nodiscard]] bool finds_all_in(const SampledProcess& process) const;

  // Each taker's event calls these.
  void start();
  void each_round(Batch& batch);
  [[nodiscard]] Nanos wants_round_by() const;
  void finish(Nanos end, Batch& batch);

 private:
  struct SampledJvm {
    Nanos sampled_until = 0;
    Nanos cost_of_thread = 15 * kMicrosecond;
  };

  Nanos next_interval();
  void tick(Nanos until, Batch& batch);
  // The living JVMs whose samples end before that time.
  [[nodiscard]] std::vector<SampledProcess*> behind(Nanos time) const;
  void sample(SampledProcess& process, SampledJvm& state, Nanos until, Batch& batch);
  void deliver(SampledProcess& process, const std::vector<UnmountedThread>& threads, TimeRange time,
               Batch& batch);
  [[nodiscard]] StagedSample stack_of(Jvm& jvm, const UnmountedThread& thread,
                                      const sample_record& moment) const;

  Session& session_;
  std::vector<Taker> takers_;
  Wanted wanted_;
  std::unique_ptr<HostWalker> walker_;
  std::map<std::uint64_t, SampledJvm> jvms_;  // By SampledProcess::key: those that have any.
  Nanos last_tick_ = 0, next_tick_ = 0;
  bool has_finished_ = false;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace jvmbpf
