#include "userspace/record/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "base/embedded.h"
#include "base/file.h"
#include "base/mapped_memory.h"
#include "userspace/record/kernel/perf_event.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {

EMBEDDED_FILE(sampler_object)

namespace {

using Link = std::unique_ptr<bpf_link, DeleteWith<bpf_link__destroy>>;

int print_libbpf_message(libbpf_print_level /*level*/, const char* format, va_list arguments) {
  return std::getenv("JVMBPF_BPF_LOG") ? std::vfprintf(stderr, format, arguments) : 0;
}

Error explain_load_failure() {
  const Error error = Error::from_errno("the kernel refused the BPF programs");
  return error.with_hint(error.code() == EPERM
                             ? "run as root in the host's user namespace, without kernel lockdown"
                             : "set JVMBPF_BPF_LOG=1 to see why, and report it");
}

}  // namespace

struct Sampler::State {
  [[nodiscard]] bpf_map* map(const char* name) const {
    return bpf_object__find_map_by_name(object.get(), name);
  }
  [[nodiscard]] int map_fd(const char* name) const { return bpf_map__fd(map(name)); }
  [[nodiscard]] bpf_program* program(const char* name) const {
    return bpf_object__find_program_by_name(object.get(), name);
  }

  Result<void> attach(const char* name) {
    Link link{bpf_program__attach(program(name))};
    if (!link) return Error::from_errno("cannot attach the BPF program", name);
    hooks.push_back(std::move(link));
    return {};
  }

  template <typename T>
  Result<std::span<T>> share(const char* name) {
    const std::size_t size =
        std::size_t{bpf_map__value_size(map(name))} * bpf_map__max_entries(map(name));
    TRY_VALUE(memory, MappedMemory::map(map_fd(name), size, PROT_READ | PROT_WRITE));
    return std::span{shared.emplace_back(std::move(memory)).template data<T>(), size / sizeof(T)};
  }

  Result<void> store_for_process(const char* name, Pid pid, const void* value) const {
    TRY_VALUE(handle, open_pidfd(pid));
    const int key = handle.get();
    if (bpf_map_update_elem(map_fd(name), &key, value, BPF_ANY) == 0) return {};
    return Error::from_errno("cannot tell BPF about process", std::to_string(raw(pid)));
  }

  static int on_record(void* context, void* data, std::size_t size) {
    auto& self = *static_cast<State*>(context);
    (*self.handle)({static_cast<const std::byte*>(data), size});
    self.bytes_allowed -= std::min(size, self.bytes_allowed);
    return self.bytes_allowed == 0 ? -EAGAIN : 0;  // Stops libbpf after this record.
  }

  sampler_config config{};
  std::unique_ptr<bpf_object, DeleteWith<bpf_object__close>> object;
  std::vector<MappedMemory> shared;
  std::optional<SharedTables> tables;
  std::unique_ptr<ring_buffer, DeleteWith<ring_buffer__free>> ring;
  std::vector<Link> hooks;
  std::map<int, Link> clocks;  // By CPU.
  bool signals_after_system_calls = false;
  const RecordHandler* handle = nullptr;
  std::size_t bytes_allowed = 0;
};

Sampler::Sampler(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Result<Sampler> Sampler::load(const sampler_config& config, bool follow_children) {
  libbpf_set_print(print_libbpf_message);
  auto state = std::make_unique<State>();
  state->config = config;
  const std::string_view bytes = sampler_object();
  state->object.reset(bpf_object__open_mem(bytes.data(), bytes.size(), nullptr));
  if (!state->object) return Error::from_errno("cannot read the embedded BPF programs");

  bpf_map__set_initial_value(state->map(".rodata.config"), &config, sizeof(config));
  bpf_map__set_max_entries(state->map("ring"), config.ring_bytes);
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, state->object.get()) {
    // An array with no size of its own has an element per slot.
    if (bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && bpf_map__max_entries(map) == 0) {
      bpf_map__set_max_entries(map, static_cast<__u32>(libbpf_num_possible_cpus()));
    }
  }
  bpf_program__set_autoload(state->program("follow_children"), follow_children);
  if (bpf_object__load(state->object.get()) != 0) return explain_load_failure();

  TRY_VALUE(shared_state, state->share<sampler_state>("state"));
  TRY_VALUE(cells, state->share<__u32>("table_pages"));
  TRY_VALUE(rules, state->share<unwind_rule>("rules"));
  TRY_VALUE(mappings, state->share<code_mapping>("mappings"));
  state->tables.emplace(SharedTables{shared_state.front(), cells, rules, mappings});
  state->ring.reset(
      ring_buffer__new(state->map_fd("ring"), State::on_record, state.get(), nullptr));
  if (!state->ring) return Error::from_errno("cannot map the sample ring");
  if (follow_children) TRY(state->attach("follow_children"));
  return Sampler{std::move(state)};
}

Result<void> Sampler::start() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = state_->config.period;
  attributes.disabled = 1;  // Attaching enables it.
  TRY_VALUE(cpus, online_cpus());
  std::erase_if(state_->clocks, [&](const auto& clock) {
    return !std::binary_search(cpus.begin(), cpus.end(), clock.first);
  });
  for (const int cpu : cpus) {
    if (state_->clocks.contains(cpu)) continue;
    auto event = open_cpu_event(attributes, cpu);
    if (!event && event.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!event) return event.error();
    Link link{bpf_program__attach_perf_event(state_->program("on_tick"), event->get())};
    if (!link) return Error::from_errno("cannot attach the sampler");
    event->release();  // The link closes it now.
    state_->clocks.emplace(cpu, std::move(link));
  }
  return {};
}

void Sampler::stop() { state_->clocks.clear(); }

Result<void> Sampler::add_target_process(Pid pid) {
  const __u32 present = 1;
  return state_->store_for_process("target_tasks", pid, &present);
}

Result<void> Sampler::add_target_cgroup(std::uint64_t id) {
  const __u32 present = 1;
  if (bpf_map_update_elem(state_->map_fd("target_cgroups"), &id, &present, BPF_ANY) == 0) return {};
  return Error::from_errno("cannot add a cgroup to the filter");
}

void Sampler::remove_target_cgroup(std::uint64_t id) {
  bpf_map_delete_elem(state_->map_fd("target_cgroups"), &id);
}

Result<void> Sampler::publish(Pid pid, const process_entry& entry) {
  return state_->store_for_process("processes", pid, &entry);
}

Result<void> Sampler::allow_signals_after_system_calls() {
  if (!state_->signals_after_system_calls) TRY(state_->attach("on_syscall_exit"));
  state_->signals_after_system_calls = true;
  return {};
}

SharedTables Sampler::tables() { return state_->tables.value(); }

int Sampler::wake_fd() const { return state_->map_fd("ring"); }

bool Sampler::consume(std::size_t byte_limit, const RecordHandler& handle) {
  state_->handle = &handle;
  state_->bytes_allowed = byte_limit;
  return ring_buffer__consume(state_->ring.get()) < 0;
}

sampler_counters Sampler::counters() const {
  std::vector<sampler_counters> by_cpu(static_cast<std::size_t>(libbpf_num_possible_cpus()));
  const __u32 key = 0;
  bpf_map_lookup_elem(state_->map_fd("counters"), &key, by_cpu.data());
  sampler_counters total{};
  for (const sampler_counters& cpu : by_cpu) {
    total.ring_full += cpu.ring_full;
    total.outside_ticks += cpu.outside_ticks;
  }
  return total;
}

std::uint64_t Sampler::map_bytes() const {
  std::uint64_t total = 0;
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, state_->object.get()) {
    const auto info = read_file(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(map)));
    const std::uint64_t locked = info ? number_after(*info, "memlock:").value_or(0) : 0;
    // Before Linux 6.4 the kernel leaves out a ring's pages.
    total += map == state_->map("ring") ? std::max<std::uint64_t>(locked, state_->config.ring_bytes)
                                        : locked;
  }
  return total;
}

}  // namespace jvmbpf
