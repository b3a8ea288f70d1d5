#include "userspace/events/waits/self_interrupts.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace jvmbpf {

Result<void> SelfInterrupts::open() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
  attributes.sample_type = PERF_SAMPLE_RAW;
  attributes.sample_period = 1;
  attributes.wakeup_events = 1;
  TRY_VALUE(cpus, cpu_lifetimes());
  std::erase_if(buffers_,
                [&](const auto& each) { return !std::ranges::binary_search(cpus, each.first); });
  for (const CpuLifetime& lifetime : cpus) {
    if (buffers_.contains(lifetime)) continue;
    const auto event = open_cpu_event(attributes, lifetime.cpu);
    if (!event && event.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!event) return event.error();
    // perf overwrites a buffer that is mapped read-only, so it never fills.
    const int fd = event->get();
    TRY_VALUE(buffer,
              MappedMemory::map(fd, 2 * static_cast<std::size_t>(::getpagesize()), PROT_READ));
    if (bpf_map_update_elem(map_fd_, &lifetime.cpu, &fd, BPF_ANY) != 0) {
      return Error::from_errno("cannot give a perf event to the BPF program");
    }
    buffers_.emplace(lifetime, std::move(buffer));
  }
  return {};
}

}  // namespace jvmbpf
