#pragma once

#include <map>
#include <optional>

#include "bpf/sampler_abi.h"
#include "skeletons/cpu_bpf.h"
#include "skeletons/hooks_bpf.h"
#include "skeletons/sampler_bpf.h"
#include "userspace/sources/perf_copies.h"
#include "userspace/sources/source.h"

namespace jvmbpf {

// The source of BPF programs. All events send their samples through its one ring.
class Sampler final : public Source {
 public:
  // Given a reason to have no walker, it has perf copy the stacks.
  static Result<std::unique_ptr<Sampler>> load(sampler_config config, bool follow_children,
                                               std::optional<Error> why_no_walker);
  // Whether the kernel accepts the walker. With an event, its programs stay for open_ticks().
  Result<void> try_walker(std::optional<EventId> event);

  // The target filter.
  Result<void> add_target_process(Pid pid);
  [[nodiscard]] bool is_target_process(Pid pid) const;
  Result<void> add_target_cgroup(std::uint64_t id);
  void remove_target_cgroup(std::uint64_t id);

  Result<void> connect(Batch& first) override;
  [[nodiscard]] std::vector<std::string> warnings() const override;
  [[nodiscard]] std::vector<std::string> notes() const override;
  Result<std::unique_ptr<Collector>> open_ticks(EventId event, Nanos period) override;
  [[nodiscard]] Nanos least_period() const override { return kSecond / highest_sample_rate(); }
  [[nodiscard]] Result<SharedBpf> bpf() const override { return SharedBpf{config_, programs_}; }
  bool read(std::size_t byte_limit, const RecordHandler& handle) override;
  std::vector<SidebandEvent> process_events() override { return sideband_.drain(); }
  [[nodiscard]] std::vector<int> wake_fds() const override {
    return {wake_.get(), sideband_.wake_fd()};
  }
  [[nodiscard]] Nanos wants_round_by() const override;
  [[nodiscard]] SharedTables tables() override { return tables_.value(); }
  void publish(Pid pid, std::uint32_t entry) override;
  void each_chunk(Nanos time, Batch& batch) override;
  void set_period(Nanos period, Batch& /*batch*/) override { period_ = period; }
  [[nodiscard]] std::uint64_t map_bytes() const override;

 private:
  using HookPrograms = decltype(hooks_bpf::progs);
  struct Hook {
    BpfPrograms<hooks_bpf> programs;
    BpfLink link;
  };

  Sampler(const sampler_config& config, BpfPrograms<sampler_bpf> programs,
          std::optional<Error> why_no_walker)
      : config_(config), programs_(std::move(programs)), why_no_walker_(std::move(why_no_walker)) {}

  Result<void> map_arrays();
  Result<void> open_ring();
  // Loads and attaches one program of hooks.bpf.c.
  Result<Hook> attach_hook(bpf_program* HookPrograms::*which, bool follow_children = false) const;
  Result<void> find_user_registers();
  Result<BpfPrograms<cpu_bpf>> load_ticks(EventId event) const;
  [[nodiscard]] sampler_counters totals_of_all_cpus() const;
  static int on_record(void* context, void* data, std::size_t size);

  const sampler_config config_;
  BpfPrograms<sampler_bpf> programs_;
  std::optional<Error> why_no_walker_;
  std::optional<SharedTables> tables_;
  std::span<__u64> target_pids_;
  Fd wake_;  // Readable when the kernel side has asked for the reader.
  std::unique_ptr<ring_buffer, DeleteWith<ring_buffer__free>> ring_;
  std::optional<PerfCopies> copies_;
  std::map<EventId, BpfPrograms<cpu_bpf>> ticks_;
  std::optional<Hook> fork_hook_;
  std::optional<Result<Hook>> system_call_hook_;  // Tried once.
  bool has_told_of_hook_ = false;
  Sideband sideband_;
  sampler_counters counted_{};
  Nanos period_ = static_cast<Nanos>(config_.period);
  // During read().
  const RecordHandler* handle_ = nullptr;
  std::size_t bytes_allowed_ = 0;
};

}  // namespace jvmbpf
