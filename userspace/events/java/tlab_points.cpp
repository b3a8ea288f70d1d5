#include "userspace/events/java/tlab_points.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "bpf/agent_probe_abi.h"

namespace jvmbpf {
namespace {

void forget_ended_processes(int map) {
  std::vector<probed_address> ended;
  probed_address key{};
  for (const probed_address* last = nullptr; bpf_map_get_next_key(map, last, &key) == 0;
       last = &key) {
    if (::getpgid(static_cast<pid_t>(key.pid)) < 0) ended.push_back(key);
  }
  for (const probed_address& each : ended) bpf_map_delete_elem(map, &each);
}

}  // namespace

Result<JvmProbes::Points> tlab_points(const Jvm& jvm, Pid pid, int map) {
  JvmProbes::Points points;
  if (jvm.facts().release != 8 || jvm.layout() == nullptr) return points;
  // The last two are from 8u262 on.
  constexpr std::string_view kFunctions[] = {
      "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandlemm",
      "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandlem",
      "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread",
      "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread"};
  const auto addresses = jvm.vm()->symbols(kFunctions);
  constexpr tlab_place kPlaces[] = {AT_TLAB_BYTES, AT_TLAB_BYTES, AT_NEW_TLAB, AT_OUTSIDE_TLAB};
  const auto offset = [&](std::string_view member) {
    return jvm.vm()->offset({member}).value_or(0);
  };
  const std::uint32_t tlab = offset("Thread::_tlab");
  tlab_probe probe{.allocated_bytes = offset("Thread::_allocated_bytes"),
                   .tlab_start = tlab + offset("ThreadLocalAllocBuffer::_start"),
                   .tlab_top = tlab + offset("ThreadLocalAllocBuffer::_top"),
                   .tlab_end = tlab + offset("ThreadLocalAllocBuffer::_end"),
                   .desired_words = tlab + offset("ThreadLocalAllocBuffer::_desired_size")};
  forget_ended_processes(map);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (const auto address = addresses[i]) {
      probe.place = kPlaces[i];
      const probed_address key{raw(pid), *address};
      if (bpf_map_update_elem(map, &key, &probe, BPF_ANY) != 0) {
        return Error::from_errno("cannot tell BPF of its TLABs");
      }
      points.push_back(VirtAddr{*address});
    }
  }
  if (points.size() == 2) return points;
  return Error{"JDK 8 needs a libjvm.so with its symbols for that, and this one is stripped"};
}

}  // namespace jvmbpf
