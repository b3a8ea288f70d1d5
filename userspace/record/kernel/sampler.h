#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/result.h"
#include "base/types.h"
#include "bpf/sampler_abi.h"
#include "userspace/profile/model.h"
#include "userspace/record/kernel/bpf_programs.h"

namespace jvmbpf {

// The memory that the recorder writes and the BPF programs read.
struct SharedTables {
  sampler_state& state;
  std::span<__u32> cells;
  std::span<unwind_rule> rules;
  std::span<code_mapping> mappings;
};

// The kernel side that all events share: the target filter, the tables and the ring. For one
// thread.
class Sampler {
 public:
  using RecordHandler = std::function<void(std::span<const std::byte>)>;

  static Result<Sampler> load(const sampler_config& config, bool follow_children);
  // One that only filters ticks, and has perf copy their stacks. `why` the walker can't be used.
  static Result<Sampler> load_without_walker(const sampler_config& config, bool follow_children,
                                             Error why);
  Sampler(Sampler&&) noexcept;
  ~Sampler();

  // An event's programs, given the shared maps and the configuration, for the caller to load().
  [[nodiscard]] Result<BpfPrograms> open_programs(std::string_view object) const;

  // Null if stacks are walked in the kernel. Otherwise no event can open programs.
  [[nodiscard]] const Error* why_no_walker() const;
  // Those with `on_tick`, for the `cpu` event. The first call loads them.
  Result<const BpfPrograms*> tick_programs(EventId event);
  // Before `on_tick` is attached to a CPU that has come online.
  Result<void> follow_online_cpus();

  Result<void> add_target_process(Pid pid);
  [[nodiscard]] bool is_target_process(Pid pid) const;
  Result<void> add_target_cgroup(std::uint64_t id);
  void remove_target_cgroup(std::uint64_t id);

  // Replaces what the kernel side knows of a process. Fails if it has gone.
  Result<void> publish(Pid pid, const process_entry& entry);
  // SIGNAL_JAVA needs a hook on the end of every system call, so it is attached only when asked
  // for.
  Result<void> allow_signals_after_system_calls();

  [[nodiscard]] SharedTables tables();
  // Readable when the kernel side has asked for the reader; see sampler_state::reader_asleep.
  [[nodiscard]] int wake_fd() const;
  // Hands over records until there are none, or about `byte_limit` of them. True if more may wait.
  bool consume(std::size_t byte_limit, const RecordHandler& handle);

  [[nodiscard]] sampler_counters counters() const;  // Totals over all CPUs.
  [[nodiscard]] std::uint64_t map_bytes() const;

 private:
  struct State;
  explicit Sampler(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
