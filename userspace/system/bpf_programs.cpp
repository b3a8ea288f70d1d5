#include "userspace/system/bpf_programs.h"

#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "base/file.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

int print_libbpf_message(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_WARN && std::getenv("JVMBPF_BPF_LOG")
             ? std::vfprintf(stderr, format, arguments)
             : 0;
}

bool has_element_per_cpu(const bpf_map* map) {
  return bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && bpf_map__max_entries(map) == 0;
}

}  // namespace

Result<BpfLink> attach_program(const bpf_program* program) {
  BpfLink link{bpf_program__attach(program)};
  if (!link) return Error::from_errno("cannot attach the BPF program", bpf_program__name(program));
  return link;
}

Result<BpfLink> attach_program(const bpf_program* program, Fd perf_event, std::uint64_t cookie) {
  const bpf_perf_event_opts options{.sz = sizeof(options),
                                    .bpf_cookie = has_task_helpers() ? cookie : 0};
  BpfLink link{bpf_program__attach_perf_event_opts(program, perf_event.get(), &options)};
  if (!link) return Error::from_errno("cannot attach the BPF program", bpf_program__name(program));
  perf_event.release();  // The link closes it now.
  return link;
}

void BpfObject::direct_libbpf_messages() { libbpf_set_print(print_libbpf_message); }

void BpfObject::load_only(const std::vector<bpf_program*>& wanted) {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, *parts_->obj) {
    bpf_program__set_autoload(program, std::ranges::count(wanted, program) != 0);
  }
}

void BpfObject::share_maps_of(const BpfObject& owner) {
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, *parts_->obj) {
    const bpf_map* theirs = bpf_object__find_map_by_name(*owner.parts_->obj, bpf_map__name(own));
    if (theirs == nullptr || bpf_map__is_internal(own) || has_element_per_cpu(own)) continue;
    bpf_map__reuse_fd(own, bpf_map__fd(theirs));
    borrowed_.push_back(own);
  }
}

Result<void> BpfObject::load() {
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, *parts_->obj) {
    if (has_element_per_cpu(own)) {
      bpf_map__set_max_entries(own, static_cast<__u32>(libbpf_num_possible_cpus()));
    }
  }
  if (bpf_object__load_skeleton(parts_) == 0) return {};
  const Error error = Error::from_errno("the kernel refused the BPF programs");
  return error.with_hint(error.code() == EPERM
                             ? "run as root in the host's user namespace, without kernel lockdown"
                             : "set JVMBPF_BPF_LOG=1 to see why, and report it");
}

Result<std::span<std::byte>> BpfObject::mapped_bytes(const bpf_map* array) {
  const std::size_t size = std::size_t{bpf_map__value_size(array)} * bpf_map__max_entries(array);
  TRY_VALUE(memory, MappedMemory::map(bpf_map__fd(array), size, PROT_READ | PROT_WRITE));
  return std::span{mapped_.emplace_back(std::move(memory)).data(), size};
}

std::uint64_t BpfObject::map_bytes() const {
  std::uint64_t total = 0;
  bpf_map* own = nullptr;
  bpf_object__for_each_map(own, *parts_->obj) {
    if (!bpf_map__autocreate(own) || std::ranges::count(borrowed_, own) != 0) continue;
    const auto info = read_file(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(own)));
    // Before Linux 6.4 the kernel leaves out a ring's pages.
    const bool is_ring = bpf_map__type(own) == BPF_MAP_TYPE_RINGBUF;
    total += std::max<std::uint64_t>(info ? number_after(*info, "memlock:").value_or(0) : 0,
                                     is_ring ? bpf_map__max_entries(own) : 0);
  }
  return total;
}

}  // namespace jvmbpf
