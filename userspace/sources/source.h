#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "userspace/batch/collector.h"
#include "userspace/sources/shared_tables.h"
#include "userspace/system/bpf_programs.h"
#include "userspace/system/sideband.h"

namespace jvmbpf {

// The kernel side that all events share: the target filter, the tables and the ring.
struct SharedBpf {
  const sampler_config& config;
  const BpfObject& maps;
};

// Where raw samples come from. As a Collector it adds what it has lost. The reader thread's.
class Source : public Collector {
 public:
  // A record is as RawSample::parse() takes it.
  using RecordHandler = std::function<void(std::span<const std::byte>)>;

  // Whether the COMMAND must be running by connect(), and so is not seen from its start.
  [[nodiscard]] virtual bool needs_running_command() const { return false; }
  // After --delay, and before the recording has a file.
  virtual Result<void> connect(Batch& /*first*/) { return {}; }
  // What its recordings lack. The user is told of the warnings at once.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }

  // Takes a sample of `event` for each `period` of CPU time, from the result's start() on.
  virtual Result<std::unique_ptr<Collector>> open_ticks(EventId /*event*/, Nanos /*period*/) {
    return std::make_unique<Collector>();
  }
  [[nodiscard]] virtual Nanos least_period() const { return 0; }
  // For events that have BPF programs of their own. The error says why there is none.
  [[nodiscard]] virtual Result<SharedBpf> bpf() const = 0;

  // Hands over records until there are none, or about `byte_limit` of them. True if more may wait.
  virtual bool read(std::size_t byte_limit, const RecordHandler& handle) = 0;
  // All that happened before the call and was not returned yet, in time order.
  virtual std::vector<SidebandEvent> process_events() = 0;
  // False for one that has no such events, and so follows its processes itself.
  [[nodiscard]] virtual bool tells_of_processes() const { return true; }
  // One of them is readable when it wants a round at once.
  [[nodiscard]] virtual std::vector<int> wake_fds() const { return {}; }
  [[nodiscard]] virtual bool has_ended() const { return false; }

  [[nodiscard]] virtual SharedTables tables() = 0;
  // Has the kernel side use that entry of the tables for the process. If that fails, its samples go
  // on bringing stack copies.
  virtual void publish(Pid /*pid*/, std::uint32_t /*entry*/) {}
};

// An event's programs, given the shared maps and the configuration, for the caller to load().
template <typename Skeleton>
Result<BpfPrograms<Skeleton>> open_programs(const Source& source) {
  TRY_VALUE(shared, source.bpf());
  TRY_VALUE(programs, BpfPrograms<Skeleton>::open());
  programs->rodata_config->config = shared.config;
  programs.share_maps_of(shared.maps);
  return std::move(programs);
}

}  // namespace jvmbpf
