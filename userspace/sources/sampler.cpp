#include "userspace/sources/sampler.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "userspace/sources/clock_ticks.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// A walk of perf's copy reads the JVM's code as it is then, and no such sample wakes the reader.
constexpr Nanos kPerfCopyInterval = 10 * kMillisecond;
constexpr Nanos kLongestSample = kSecond / 2;  // A probe can be preempted.

}  // namespace

Result<std::unique_ptr<Sampler>> Sampler::load(sampler_config config, bool follow_children,
                                               std::optional<Error> why_no_walker) {
  config.copies_by_perf = why_no_walker ? 1 : 0;
  const bool has_pids = config.target == TARGET_PROCESSES;
  TRY_VALUE(programs, BpfPrograms<sampler_bpf>::open());
  programs->rodata_config->config = config;
  bpf_map__set_max_entries(programs->maps.ring, config.ring_bytes);
  if (!has_pids) bpf_map__set_max_entries(programs->maps.target_pids, 1);
  TRY(programs.load());
  std::unique_ptr<Sampler> sampler{
      new Sampler{config, std::move(programs), std::move(why_no_walker)}};
  TRY(sampler->map_arrays());
  TRY(sampler->open_ring());
  if (config.has_task_helpers == 0) TRY(sampler->find_user_registers());
  if (has_pids) {
    TRY_VALUE(hook, sampler->attach_hook(&HookPrograms::on_fork, follow_children));
    sampler->fork_hook_ = std::move(hook);
  }
  return sampler;
}

Result<void> Sampler::map_arrays() {
  const auto& maps = programs_->maps;
  TRY_VALUE(state, programs_.mapped<sampler_state>(maps.state));
  TRY_VALUE(cells, programs_.mapped<__u32>(maps.table_pages));
  TRY_VALUE(rules, programs_.mapped<unwind_rule>(maps.rules));
  TRY_VALUE(mappings, programs_.mapped<code_mapping>(maps.mappings));
  TRY_VALUE(processes, programs_.mapped<process_entry>(maps.process_entries));
  tables_.emplace(SharedTables{state.front(), cells, rules, mappings, processes});
  TRY_VALUE(targets, programs_.mapped<__u64>(maps.target_pids));
  target_pids_ = targets;
  return {};
}

Result<void> Sampler::open_ring() {
  wake_ = Fd{::epoll_create1(EPOLL_CLOEXEC)};
  if (!wake_) return Error::from_errno("cannot create an epoll set");
  const int ring = bpf_map__fd(programs_->maps.ring);
  ring_.reset(ring_buffer__new(ring, on_record, this, nullptr));
  if (!ring_) return Error::from_errno("cannot map the sample ring");
  // Edge-triggered, because the ring itself is readable whenever it holds a record.
  epoll_event interest{.events = EPOLLIN | EPOLLET};
  if (::epoll_ctl(wake_.get(), EPOLL_CTL_ADD, ring, &interest) != 0) {
    return Error::from_errno("cannot watch the sample ring");
  }
  if (!why_no_walker_) return {};
  return copies_.emplace(bpf_map__fd(programs_->maps.perf_copies), period_, wake_)
      .follow_online_cpus();
}

Result<Sampler::Hook> Sampler::attach_hook(bpf_program* HookPrograms::*which,
                                           bool follow_children) const {
  TRY_VALUE(programs, open_programs<hooks_bpf>(*this));
  programs->rodata_follows_children->follows_children = follow_children ? 1 : 0;
  programs.load_only({programs->progs.*which});
  TRY(programs.load());
  TRY_VALUE(link, attach_program(programs->progs.*which));
  return Hook{std::move(programs), std::move(link)};
}

Result<void> Sampler::find_user_registers() {
  const auto hook = attach_hook(&HookPrograms::find_user_registers);
  if (!hook) return hook.error();
  ::getppid();  // Any system call shows them.
  if (std::atomic_ref{tables().state.registers_offset}.load() != 0) return {};
  return Error{"BPF can't find where this kernel saves registers"}.with_hint(
      "upgrade to Linux 5.15 or later");
}

Result<BpfPrograms<cpu_bpf>> Sampler::load_ticks(EventId event) const {
  TRY_VALUE(programs, open_programs<cpu_bpf>(*this));
  programs->rodata_event->event = raw(event);
  programs->rodata_counts_outside->counts_outside = ticks_.empty() ? 1 : 0;
  TRY(programs.load());
  return std::move(programs);
}

Result<void> Sampler::try_walker(std::optional<EventId> event) {
  TRY_VALUE(programs, load_ticks(event.value_or(EventId{})));
  if (event) ticks_.emplace(*event, std::move(programs));
  return {};
}

Result<std::unique_ptr<Collector>> Sampler::open_ticks(EventId event, Nanos period) {
  if (!ticks_.contains(event)) TRY(try_walker(event));
  return make_clock_ticks(ticks_.at(event)->progs.on_tick, period);
}

Result<void> Sampler::add_target_process(Pid pid) {
  TRY(open_pidfd(pid));  // So the pid is within the kernel's limit, too.
  if (raw(pid) / 64 < target_pids_.size()) {
    std::atomic_ref{target_pids_[raw(pid) / 64]}.fetch_or(__u64{1} << raw(pid) % 64);
  }
  return {};
}

bool Sampler::is_target_process(Pid pid) const {
  return raw(pid) / 64 < target_pids_.size() &&
         (std::atomic_ref{target_pids_[raw(pid) / 64]}.load() >> raw(pid) % 64 & 1) != 0;
}

Result<void> Sampler::add_target_cgroup(std::uint64_t id) {
  const __u32 present = 1;
  if (bpf_map_update_elem(bpf_map__fd(programs_->maps.target_cgroups), &id, &present, BPF_ANY) == 0)
    return {};
  return Error::from_errno("cannot add a cgroup to the filter");
}

void Sampler::remove_target_cgroup(std::uint64_t id) {
  bpf_map_delete_elem(bpf_map__fd(programs_->maps.target_cgroups), &id);
}

Result<void> Sampler::connect(Batch& /*first*/) {
  TRY_VALUE(sideband, Sideband::open());
  sideband_ = std::move(sideband);
  return {};
}

std::vector<std::string> Sampler::warnings() const {
  if (config_.pid_namespace == 0 || config_.target == TARGET_PROCESSES) return {};
  return {
      "jvmbpf runs in a PID namespace of its own, so it sees only part of the machine; share the "
      "host's (docker --pid=host, hostPID: true) to see all"};
}

sampler_counters Sampler::totals_of_all_cpus() const {
  std::vector<sampler_counters> by_cpu(static_cast<std::size_t>(libbpf_num_possible_cpus()));
  const __u32 key = 0;
  bpf_map_lookup_elem(bpf_map__fd(programs_->maps.counters), &key, by_cpu.data());
  sampler_counters total{};
  for (const sampler_counters& cpu : by_cpu) {
    total.ring_full += cpu.ring_full;
    total.scratch_busy += cpu.scratch_busy;
    total.outside_ticks += cpu.outside_ticks;
  }
  return total;
}

void Sampler::each_chunk(Nanos time, Batch& batch) {
  // If a CPU can have no event, the event that samples it says so.
  if (const auto arrived = sideband_.follow_online_cpus(); arrived && !arrived->empty()) {
    batch.notes.emplace_back("a CPU came online, and up to its first second is not sampled");
  }
  if (copies_) static_cast<void>(copies_->follow_online_cpus());  // Or its samples count as lost.
  if (system_call_hook_ && !*system_call_hook_ && !std::exchange(has_told_of_hook_, true)) {
    batch.lasting_notes.push_back("no Java frames come from AsyncGetCallTrace: " +
                                  system_call_hook_->error().text());
  }
  const sampler_counters totals = totals_of_all_cpus();
  batch.lost[kLostRingFull] += totals.ring_full - counted_.ring_full;
  if (const std::uint64_t nested = totals.scratch_busy - counted_.scratch_busy) {
    batch.lost["hit during another hit"] += nested;
  }
  if (const auto ticks = static_cast<Nanos>(totals.outside_ticks - counted_.outside_ticks)) {
    batch.readings.push_back({kGaugeOutside, nullptr, time, ticks * period_});
  }
  counted_ = totals;
}

std::vector<std::string> Sampler::notes() const {
  if (!why_no_walker_) return {};
  return {fmt::format("stacks come from perf's copies, which hold {} KB and cost more, because {}",
                      kPerfCopyBytes >> 10, why_no_walker_->text())};
}

Nanos Sampler::wants_round_by() const {
  return copies_ ? now() + kPerfCopyInterval : Source::wants_round_by();
}

void Sampler::publish(Pid pid, std::uint32_t entry) {
  process_entry& process = tables().processes[entry];
  // This hooks the end of every system call on the machine, so it waits until a process needs it.
  if (process.signal_mode == SIGNAL_JAVA) {
    if (!system_call_hook_) system_call_hook_.emplace(attach_hook(&HookPrograms::on_syscall_exit));
    if (!*system_call_hook_) process.signal_mode = SIGNAL_NEVER;
  }
  bpf_map_update_elem(bpf_map__fd(programs_->maps.entry_of_pid), &pid, &entry, BPF_ANY);
}

int Sampler::on_record(void* context, void* data, std::size_t size) {
  auto& self = *static_cast<Sampler*>(context);
  std::span record{static_cast<const std::byte*>(data), size};
  if (self.copies_) record = self.copies_->complete(record);
  (*self.handle_)(record);
  self.bytes_allowed_ -= std::min(record.size(), self.bytes_allowed_);
  return self.bytes_allowed_ == 0 ? -EAGAIN : 0;  // Stops libbpf after this record.
}

bool Sampler::read(std::size_t byte_limit, const RecordHandler& handle) {
  epoll_event taken{};
  ::epoll_wait(wake_.get(), &taken, 1, 0);
  handle_ = &handle;
  bytes_allowed_ = byte_limit;
  const Nanos start = now();
  const bool has_more = ring_buffer__consume(ring_.get()) < 0;
  if (copies_ && !has_more) copies_->drop_before(start - kLongestSample);
  return has_more;
}

std::uint64_t Sampler::map_bytes() const {
  std::uint64_t bytes = programs_.map_bytes() + (copies_ ? copies_->memory_bytes() : 0);
  for (const auto& [event, programs] : ticks_) bytes += programs.map_bytes();
  return bytes;
}

}  // namespace jvmbpf
