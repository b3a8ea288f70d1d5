#include "symbolizer/hotspot/monitor_owners.h"

#include <algorithm>

#include "base/clock.h"
#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/java_heap.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

std::uint64_t member_of(const VmStructs& vm, const Memory& memory, std::uint64_t object,
                        VmStructs::Names member) {
  const auto offset = vm.offset(member);
  return offset ? pointer_at(memory, object + *offset) : 0;
}

}  // namespace

Pid tid_of_java_thread(const VmStructs& vm, const Memory& memory, std::uint64_t thread) {
  const std::uint64_t os_thread = member_of(vm, memory, thread, jdk::kOsThread);
  return static_cast<Pid>(member_of(vm, memory, os_thread, {"OSThread::_thread_id"}));
}

AwaitedMonitor awaited_monitor(const VmStructs& vm, const Memory& memory, std::uint64_t thread) {
  std::uint64_t monitor = member_of(vm, memory, thread, jdk::kPendingMonitor);
  if (monitor == 0) {
    monitor = member_of(vm, memory, thread, jdk::kWaitingMonitor);
  }
  const auto layout = NameLayout::read(vm, memory);
  if (monitor == 0 || !layout) return {};
  const JavaHeap heap{vm, memory, *layout};
  std::uint64_t object = member_of(vm, memory, monitor, {"ObjectMonitor::_object"});
  if (java_release(vm, memory) >= jdk::kObjectsInHandles)
    object = heap.follow_root(object);  // It is a WeakHandle.
  const auto name =
      layout->symbol(memory, pointer_at(memory, heap.class_of(object) + layout->klass_name));
  AwaitedMonitor awaited{.owner = member_of(vm, memory, monitor, {"ObjectMonitor::_owner"})};
  if (name) awaited.signature = name->starts_with('[') ? *name : "L" + *name + ";";
  return awaited;
}

MonitorOwners::Owner MonitorOwners::read(const VmStructs& vm, const Memory& memory,
                                         std::uint64_t thread) {
  if (const auto id = vm.offset({"JavaThread::_monitor_owner_id"})) {
    // While a virtual thread is mounted this is its id, which the carrier's name must not get.
    const bool carries = member_of(vm, memory, thread, {"JavaThread::_cont_entry"}) != 0;
    return {thread, carries ? 0 : pointer_at(memory, thread + *id), 0, 0};
  }
  return {thread, thread, member_of(vm, memory, thread, jdk::kStackBase),
          member_of(vm, memory, thread, jdk::kStackSize)};
}

std::optional<Pid> MonitorOwners::find(const VmStructs& vm, const Memory& memory,
                                       std::uint64_t owner) {
  constexpr std::uint64_t kLastMarker = 2;  // No owner, an anonymous one, or being deflated.
  constexpr Nanos kPausePerReading = 100;   // So that at most 1% of the time goes into them.
  if (owner <= kLastMarker) return std::nullopt;
  const auto is_owner = [&](const Owner& each) { return each.is(owner); };
  if (const Nanos start = now();
      start >= next_reading_ && std::ranges::none_of(threads_, is_owner)) {
    const Nanos cpu_start = now(CLOCK_THREAD_CPUTIME_ID);
    threads_.clear();
    for (const std::uint64_t thread : vm.java_threads(memory)) {
      threads_.push_back(read(vm, memory, thread));
    }
    next_reading_ = start + kPausePerReading * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_start);
  }
  const auto found = std::ranges::find_if(threads_, is_owner);
  if (found == threads_.end() || !read(vm, memory, found->thread).is(owner)) return std::nullopt;
  return tid_of_java_thread(vm, memory, found->thread);
}

}  // namespace jvmbpf
