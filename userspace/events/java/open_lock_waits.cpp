#include "userspace/events/java/open_lock_waits.h"

#include <algorithm>

#include "base/clock.h"
#include "symbolizer/hotspot/monitor_owners.h"

namespace jvmbpf {

std::vector<OpenLockWait> OpenLockWaits::read(Jvm& jvm, Nanos latest_start) {
  constexpr Nanos kLatestTime = Nanos{1} << 61;
  const AgentLink* link = jvm.agent_link();
  const channel::Control* control = link != nullptr ? link->control() : nullptr;
  const std::uint64_t table = control != nullptr ? control->lock_waits.load() : 0;
  if (table == 0 || jvm.vm() == nullptr) return {};
  const auto header = jvm.memory().get<channel::LockWaitsHeader>(table);
  if (!header || header->now < 0 || header->now > kLatestTime) return {};
  // The clocks are the same, unless the JVM has a time namespace.
  const Nanos lag = now() - header->now;
  clock_offset_ = std::min(clock_offset_.value_or(lag), lag >= 0 && lag < kSecond ? 0 : lag);

  std::vector<channel::LockWait> slots(std::min(header->slots_used, channel::kMaxLockWaits));
  const std::uint64_t first = table + sizeof(*header);
  if (!jvm.memory().read(VirtAddr{first}, slots.data(), std::span{slots}.size_bytes())) return {};
  const auto known = std::exchange(tids_, {});
  std::vector<OpenLockWait> waits;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const channel::LockWait& slot = slots[i];
    const Nanos start = std::max(slot.start, header->started);
    if (slot.start <= 0 || slot.thread == 0 || start > latest_start - *clock_offset_) continue;
    OpenLockWait wait{Pid{}, start + *clock_offset_, first + i * sizeof(slot), slot};
    wait.slot.text[sizeof(slot.text) - 1] = '\0';
    if (const auto tid = known.find({slot.thread, slot.start}); tid != known.end()) {
      wait.inner_tid = tid->second;
    } else {
      wait.inner_tid = tid_of_java_thread(*jvm.vm(), jvm.memory(), slot.thread);
      if (!goes_on(jvm, wait)) continue;  // The slot may have changed hands while it was copied.
    }
    tids_[{slot.thread, slot.start}] = wait.inner_tid;
    waits.push_back(wait);
  }
  return waits;
}

bool OpenLockWaits::goes_on(const Jvm& jvm, const OpenLockWait& wait) {
  const auto slot = jvm.memory().get<channel::LockWait>(wait.address);
  return slot && slot->start == wait.slot.start && slot->thread == wait.slot.thread;
}

}  // namespace jvmbpf
