#include "userspace/record/events/java/tlab_points.h"

#include "bpf/agent_probe_abi.h"

namespace jvmbpf {

Result<JvmProbes::Points> tlab_points(const Jvm& jvm) {
  JvmProbes::Points points;
  if (jvm.release() != 8 || jvm.layout() == nullptr) return points;
  // The last two are from 8u262 on.
  constexpr std::string_view kFunctions[] = {
      "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandlemm",
      "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandlem",
      "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread",
      "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread"};
  const auto addresses = jvm.vm()->symbols(kFunctions);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (const auto address = addresses[i]) {
      points.push_back({VirtAddr{*address}, i < 2 ? AT_TLAB_BYTES_SECOND : AT_TLAB_BYTES_THIRD});
    }
  }
  if (points.size() == 2) return points;
  return Error{"JDK 8 needs a libjvm.so with its symbols for that, and this one is stripped"};
}

}  // namespace jvmbpf
