#include "userspace/system/cpu_events.h"

#include <algorithm>
#include <cerrno>

namespace jvmbpf {

perf_event_attr cpu_clock(Nanos period) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = static_cast<__u64>(period);
  return attributes;
}

Result<void> CpuEvents::open() {
  attributes_.disabled = 1;  // Attaching enables it.
  TRY_VALUE(cpus, cpu_lifetimes());
  std::erase_if(links_,
                [&](const auto& link) { return !std::ranges::binary_search(cpus, link.first); });
  for (const CpuLifetime& lifetime : cpus) {
    if (links_.contains(lifetime)) continue;
    auto event = open_cpu_event(attributes_, lifetime.cpu);
    if (!event && event.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!event) return event.error();
    TRY_VALUE(link, attach_program(program_, std::move(*event)));
    links_.emplace(lifetime, std::move(link));
  }
  return {};
}

}  // namespace jvmbpf
