#include "userspace/record/kernel/bpf_programs.h"

#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "base/file.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {
namespace {

int print_libbpf_message(libbpf_print_level /*level*/, const char* format, va_list arguments) {
  return std::getenv("JVMBPF_BPF_LOG") ? std::vfprintf(stderr, format, arguments) : 0;
}

bool has_element_per_cpu(const bpf_map* map) {
  return bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && bpf_map__max_entries(map) == 0;
}

}  // namespace

void DestroyBpfHandle::operator()(bpf_link* link) const { bpf_link__destroy(link); }
void DestroyBpfHandle::operator()(bpf_object* object) const { bpf_object__close(object); }

Result<BpfPrograms> BpfPrograms::open(std::string_view object) {
  libbpf_set_print(print_libbpf_message);
  BpfPrograms programs;
  programs.object_.reset(bpf_object__open_mem(object.data(), object.size(), nullptr));
  if (!programs.object_) return Error::from_errno("cannot read the embedded BPF programs");
  return programs;
}

void BpfPrograms::set_constants(const char* section, const void* value, std::size_t size) {
  bpf_map__set_initial_value(map(section), value, size);
}

void BpfPrograms::load_only_if(const char* name, bool wanted) {
  bpf_program__set_autoload(program(name), wanted);
}

void BpfPrograms::share_maps_of(const BpfPrograms& owner) {
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, object_.get()) {
    const bpf_map* theirs = owner.map(bpf_map__name(own));
    if (theirs == nullptr || bpf_map__is_internal(own) || has_element_per_cpu(own)) continue;
    bpf_map__reuse_fd(own, bpf_map__fd(theirs));
    borrowed_.push_back(own);
  }
}

Result<void> BpfPrograms::load() {
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, object_.get()) {
    if (has_element_per_cpu(own)) {
      bpf_map__set_max_entries(own, static_cast<__u32>(libbpf_num_possible_cpus()));
    }
  }
  if (bpf_object__load(object_.get()) == 0) return {};
  const Error error = Error::from_errno("the kernel refused the BPF programs");
  return error.with_hint(error.code() == EPERM
                             ? "run as root in the host's user namespace, without kernel lockdown"
                             : "set JVMBPF_BPF_LOG=1 to see why, and report it");
}

Result<BpfLink> BpfPrograms::attach(const char* name) const {
  BpfLink link{bpf_program__attach(program(name))};
  if (!link) return Error::from_errno("cannot attach the BPF program", name);
  return link;
}

Result<BpfLink> BpfPrograms::attach(const char* name, Fd perf_event, std::uint64_t cookie) const {
  const bpf_perf_event_opts options{.sz = sizeof(options), .bpf_cookie = cookie};
  BpfLink link{bpf_program__attach_perf_event_opts(program(name), perf_event.get(), &options)};
  if (!link) return Error::from_errno("cannot attach the BPF program", name);
  perf_event.release();  // The link closes it now.
  return link;
}

bpf_program* BpfPrograms::program(const char* name) const {
  return bpf_object__find_program_by_name(object_.get(), name);
}

bpf_map* BpfPrograms::map(const char* name) const {
  return bpf_object__find_map_by_name(object_.get(), name);
}

int BpfPrograms::map_fd(const char* name) const { return bpf_map__fd(map(name)); }

Result<std::span<std::byte>> BpfPrograms::mapped_bytes(const char* name) {
  const std::size_t size =
      std::size_t{bpf_map__value_size(map(name))} * bpf_map__max_entries(map(name));
  TRY_VALUE(memory, MappedMemory::map(map_fd(name), size, PROT_READ | PROT_WRITE));
  return std::span{mapped_.emplace_back(std::move(memory)).data(), size};
}

std::uint64_t BpfPrograms::map_bytes() const {
  std::uint64_t total = 0;
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, object_.get()) {
    if (std::ranges::find(borrowed_, own) != borrowed_.end()) continue;
    const auto info = read_file(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(own)));
    // Before Linux 6.4 the kernel leaves out a ring's pages.
    const bool is_ring = bpf_map__type(own) == BPF_MAP_TYPE_RINGBUF;
    total += std::max<std::uint64_t>(info ? number_after(*info, "memlock:").value_or(0) : 0,
                                     is_ring ? bpf_map__max_entries(own) : 0);
  }
  return total;
}

}  // namespace jvmbpf
