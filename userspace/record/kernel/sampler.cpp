#include "userspace/record/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <cerrno>
#include <vector>

#include "base/embedded.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {

EMBEDDED_FILE(sampler_object)

struct Sampler::State {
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
    wake = Fd{::epoll_create1(EPOLL_CLOEXEC)};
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
  programs.set_constants(".rodata.config", config);
  bpf_map__set_max_entries(programs.map("ring"), config.ring_bytes);
  programs.load_only_if("follow_children", follow_children);
  TRY(programs.load());
  TRY_VALUE(shared_state, programs.mapped<sampler_state>("state"));
  TRY_VALUE(cells, programs.mapped<__u32>("table_pages"));
  TRY_VALUE(rules, programs.mapped<unwind_rule>("rules"));
  TRY_VALUE(mappings, programs.mapped<code_mapping>("mappings"));

  auto state = std::make_unique<State>();
  state->config = config;
  state->programs = std::move(programs);
  state->tables.emplace(SharedTables{shared_state.front(), cells, rules, mappings});
  TRY(state->open_ring());
  if (follow_children) TRY(state->hook("follow_children"));
  return Sampler{std::move(state)};
}

Result<BpfPrograms> Sampler::open_programs(std::string_view object) const {
  TRY_VALUE(programs, BpfPrograms::open(object));
  programs.set_constants(".rodata.config", state_->config);
  programs.share_maps_of(state_->programs);
  return std::move(programs);
}

Result<void> Sampler::add_target_process(Pid pid) {
  const __u32 present = 1;
  return state_->store_for_process("target_tasks", pid, &present);
}

bool Sampler::is_target_process(Pid pid) const {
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
  return state_->store_for_process("processes", pid, &entry);
}

Result<void> Sampler::allow_signals_after_system_calls() {
  if (!state_->signals_after_system_calls) TRY(state_->hook("on_syscall_exit"));
  state_->signals_after_system_calls = true;
  return {};
}

SharedTables Sampler::tables() { return state_->tables.value(); }

int Sampler::wake_fd() const { return state_->wake.get(); }

bool Sampler::consume(std::size_t byte_limit, const RecordHandler& handle) {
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

std::uint64_t Sampler::map_bytes() const { return state_->programs.map_bytes(); }

}  // namespace jvmbpf
