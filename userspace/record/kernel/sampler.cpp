#include "userspace/record/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <vector>

#include "base/embedded.h"
#include "userspace/record/kernel/stack_copier.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {

EMBEDDED_FILE(sampler_object)
EMBEDDED_FILE(cpu_object)
EMBEDDED_FILE(copy_filter_object)

struct Sampler::State {
  static Result<std::unique_ptr<State>> load(BpfPrograms programs, const sampler_config& config) {
    programs.set_constants(".rodata.config", config);
    TRY(programs.load());
    TRY_VALUE(shared_state, programs.mapped<sampler_state>("state"));
    TRY_VALUE(cells, programs.mapped<__u32>("table_pages"));
    TRY_VALUE(rules, programs.mapped<unwind_rule>("rules"));
    TRY_VALUE(mappings, programs.mapped<code_mapping>("mappings"));

    auto state = std::make_unique<State>();
    state->config = config;
    state->programs = std::move(programs);
    state->tables.emplace(SharedTables{shared_state.front(), cells, rules, mappings});
    state->wake = Fd{::epoll_create1(EPOLL_CLOEXEC)};
    if (!state->wake) return Error::from_errno("cannot create an epoll set");
    return state;
  }

  Result<void> hook(const char* name) {
    TRY_VALUE(link, programs.attach(name));
    hooks.push_back(std::move(link));
    return {};
  }

  Result<void> store_for_process(const char* name, Pid pid, const void* value) const {
    TRY_VALUE(handle, open_pidfd(pid));
    const int key = handle.get();
    if (bpf_map_update_elem(programs.map_fd(name), &key, value, BPF_ANY) == 0) return {};
    return Error::from_errno("cannot tell BPF about process", std::to_string(raw(pid)));
  }

  Result<void> open_ring() {
    ring.reset(ring_buffer__new(programs.map_fd("ring"), on_record, this, nullptr));
    if (!ring) return Error::from_errno("cannot map the sample ring");
    // Edge-triggered, because the ring itself is readable whenever it holds a record.
    epoll_event interest{.events = EPOLLIN | EPOLLET};
    if (::epoll_ctl(wake.get(), EPOLL_CTL_ADD, programs.map_fd("ring"), &interest) == 0) return {};
    return Error::from_errno("cannot watch the sample ring");
  }

  static int on_record(void* context, void* data, std::size_t size) {
    auto& self = *static_cast<State*>(context);
    (*self.handle)({static_cast<const std::byte*>(data), size});
    self.bytes_allowed -= std::min(size, self.bytes_allowed);
    return self.bytes_allowed == 0 ? -EAGAIN : 0;  // Stops libbpf after this record.
  }

  sampler_config config{};
  BpfPrograms programs;
  std::optional<SharedTables> tables;
  std::unique_ptr<ring_buffer, DeleteWith<ring_buffer__free>> ring;
  Fd wake;
  std::map<EventId, BpfPrograms> ticks;
  // These two take the place of `ring` and `ticks`.
  std::optional<StackCopier> copier;
  std::optional<Error> why_no_walker;
  std::vector<BpfLink> hooks;
  bool signals_after_system_calls = false;
  const RecordHandler* handle = nullptr;
  std::size_t bytes_allowed = 0;
};

Sampler::Sampler(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Result<Sampler> Sampler::load(const sampler_config& config, bool follow_children) {
  TRY_VALUE(programs, BpfPrograms::open(sampler_object()));
  bpf_map__set_max_entries(programs.map("ring"), config.ring_bytes);
  programs.load_only_if("follow_children", follow_children);
  TRY_VALUE(state, State::load(std::move(programs), config));
  TRY(state->open_ring());
  if (follow_children) TRY(state->hook("follow_children"));
  return Sampler{std::move(state)};
}

Result<Sampler> Sampler::load_without_walker(const sampler_config& config, bool follow_children,
                                             Error why) {
  TRY_VALUE(programs, BpfPrograms::open(copy_filter_object()));
  programs.set_constants(".rodata.follows_children", __u32{follow_children});
  TRY_VALUE(state, State::load(std::move(programs), config));
  TRY_VALUE(targets, state->programs.mapped<__u64>("target_pids"));
  state->copier.emplace(state->programs, targets, static_cast<Nanos>(config.period), state->wake);
  state->why_no_walker = std::move(why);
  if (config.target == TARGET_PROCESSES) TRY(state->hook("on_fork"));
  return Sampler{std::move(state)};
}

const Error* Sampler::why_no_walker() const {
  return state_->why_no_walker ? &*state_->why_no_walker : nullptr;
}

Result<const BpfPrograms*> Sampler::tick_programs(EventId event) {
  if (state_->copier) {
    state_->copier->set_event(event);
    return &state_->programs;
  }
  if (!state_->ticks.contains(event)) {
    TRY_VALUE(programs, open_programs(cpu_object()));
    programs.set_constants(".rodata.event", __u32{raw(event)});
    programs.set_constants(".rodata.counts_outside", __u32{state_->ticks.empty()});
    TRY(programs.load());
    state_->ticks.emplace(event, std::move(programs));
  }
  return &state_->ticks.at(event);
}

Result<void> Sampler::follow_online_cpus() {
  return state_->copier ? state_->copier->follow_online_cpus() : Result<void>{};
}

Result<BpfPrograms> Sampler::open_programs(std::string_view object) const {
  if (state_->why_no_walker) return *state_->why_no_walker;
  TRY_VALUE(programs, BpfPrograms::open(object));
  programs.set_constants(".rodata.config", state_->config);
  programs.share_maps_of(state_->programs);
  return std::move(programs);
}

Result<void> Sampler::add_target_process(Pid pid) {
  if (state_->copier) return state_->copier->add_target_process(pid);
  const __u32 present = 1;
  return state_->store_for_process("target_tasks", pid, &present);
}

bool Sampler::is_target_process(Pid pid) const {
  if (state_->copier) return state_->copier->is_target_process(pid);
  const auto handle = open_pidfd(pid);
  const int key = handle ? handle->get() : -1;
  __u32 present = 0;
  return bpf_map_lookup_elem(state_->programs.map_fd("target_tasks"), &key, &present) == 0;
}

Result<void> Sampler::add_target_cgroup(std::uint64_t id) {
  const __u32 present = 1;
  const int map = state_->programs.map_fd("target_cgroups");
  if (bpf_map_update_elem(map, &id, &present, BPF_ANY) == 0) return {};
  return Error::from_errno("cannot add a cgroup to the filter");
}

void Sampler::remove_target_cgroup(std::uint64_t id) {
  bpf_map_delete_elem(state_->programs.map_fd("target_cgroups"), &id);
}

Result<void> Sampler::publish(Pid pid, const process_entry& entry) {
  if (state_->copier) return state_->copier->publish(pid, entry);
  return state_->store_for_process("processes", pid, &entry);
}

Result<void> Sampler::allow_signals_after_system_calls() {
  if (state_->copier) return {};  // It signals only threads in user mode.
  if (!state_->signals_after_system_calls) TRY(state_->hook("on_syscall_exit"));
  state_->signals_after_system_calls = true;
  return {};
}

SharedTables Sampler::tables() { return state_->tables.value(); }

int Sampler::wake_fd() const { return state_->wake.get(); }

bool Sampler::consume(std::size_t byte_limit, const RecordHandler& handle) {
  if (state_->copier) return state_->copier->consume(byte_limit, handle);
  epoll_event taken{};
  ::epoll_wait(state_->wake.get(), &taken, 1, 0);
  state_->handle = &handle;
  state_->bytes_allowed = byte_limit;
  return ring_buffer__consume(state_->ring.get()) < 0;
}

sampler_counters Sampler::counters() const {
  std::vector<sampler_counters> by_cpu(static_cast<std::size_t>(libbpf_num_possible_cpus()));
  const __u32 key = 0;
  bpf_map_lookup_elem(state_->programs.map_fd("counters"), &key, by_cpu.data());
  sampler_counters total{};
  for (const sampler_counters& cpu : by_cpu) {
    total.ring_full += cpu.ring_full;
    total.scratch_busy += cpu.scratch_busy;
    total.outside_ticks += cpu.outside_ticks;
  }
  return total;
}

std::uint64_t Sampler::map_bytes() const {
  std::uint64_t bytes = state_->programs.map_bytes();
  for (const auto& [event, programs] : state_->ticks) bytes += programs.map_bytes();
  return bytes + (state_->copier ? state_->copier->ring_bytes() : 0);
}

}  // namespace jvmbpf
