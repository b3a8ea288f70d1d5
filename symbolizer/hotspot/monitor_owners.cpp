#include "symbolizer/hotspot/monitor_owners.h"

#include <algorithm>

#include "base/clock.h"
#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

std::uint64_t member_of(const VmStructs& vm, const Memory& memory, std::uint64_t object,
                        VmStructs::Names member) {
  const auto offset = vm.offset(member);
  return offset ? pointer_at(memory, object + *offset) : 0;
}

// The stack's top is an offset in the thread.
std::vector<std::uint64_t> lock_stack_of(const VmStructs& vm, const Memory& memory,
                                         std::uint64_t thread) {
  constexpr std::uint32_t kCapacity = 8;
  const auto stack = vm.offset({"JavaThread::_lock_stack"}), top = vm.offset({"LockStack::_top"}),
             base = vm.offset({"LockStack::_base[0]"});
  if (!stack || !top || !base) return {};
  const VmBytes bytes{memory, thread + *stack, *base + 8 * kCapacity};
  std::vector<std::uint64_t> objects(
      std::min((bytes.at<std::uint32_t>(*top) - *stack - *base) / 8, kCapacity));
  for (std::size_t i = 0; i < objects.size(); ++i) objects[i] = bytes.at(*base + 8 * i);
  return objects;
}

}  // namespace

Pid tid_of_java_thread(const VmStructs& vm, const Memory& memory, std::uint64_t thread) {
  const std::uint64_t os_thread = member_of(vm, memory, thread, jdk::kOsThread);
  return static_cast<Pid>(member_of(vm, memory, os_thread, {"OSThread::_thread_id"}));
}

bool MonitorOwners::Owner::is(std::uint64_t owner, std::uint64_t object) const {
  if (owner == kAnonymous) return std::ranges::count(locked, object) != 0;
  return owner == id || stack_base - 1 - owner < stack_size;
}

MonitorOwners::Owner MonitorOwners::read(const VmStructs& vm, const Memory& memory,
                                         std::uint64_t thread) {
  if (const auto id = vm.offset({"JavaThread::_monitor_owner_id"})) {
    // While a virtual thread is mounted this is its id, which the carrier's name must not get.
    const bool carries = member_of(vm, memory, thread, {"JavaThread::_cont_entry"}) != 0;
    return {thread, carries ? 0 : pointer_at(memory, thread + *id), 0, 0,
            lock_stack_of(vm, memory, thread)};
  }
  return {thread, thread, member_of(vm, memory, thread, jdk::kStackBase),
          member_of(vm, memory, thread, jdk::kStackSize), lock_stack_of(vm, memory, thread)};
}

std::uint64_t MonitorOwners::find(const VmStructs& vm, const Memory& memory, std::uint64_t owner,
                                  std::uint64_t object) {
  constexpr std::uint64_t kLastMarker = 2;  // No owner, an anonymous one, or being deflated.
  constexpr Nanos kPausePerReading = 100;   // So that at most 1% of the time goes into them.
  if (owner == kAnonymous ? object == 0 : owner <= kLastMarker) return 0;
  const auto is_owner = [&](const Owner& each) { return each.is(owner, object); };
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
  if (found == threads_.end()) return 0;
  *found = read(vm, memory, found->thread);
  return is_owner(*found) ? found->thread : 0;
}

}  // namespace jvmbpf
