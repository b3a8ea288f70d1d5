#include "jvm-agent/wait_table.h"

#include <cstring>

namespace jvmbpf::agent {

WaitTable wait_table;

std::optional<std::size_t> WaitTable::claim(std::int64_t key, std::size_t limit) {
  return first_place(key, limit, [&](std::size_t slot, std::uint64_t size) {
    std::int64_t none = 0;
    if (notes[slot].key != 0 || !notes[slot].key.compare_exchange_strong(none, key)) return false;
    const std::atomic_ref used{header.slots_used};
    for (std::uint64_t old = used; old < size && !used.compare_exchange_weak(old, size);) {
    }
    return true;
  });
}

void WaitTable::publish(std::size_t slot, WaitStage stage, const channel::LockWait& wait) {
  constexpr std::size_t kAfterStart = offsetof(channel::LockWait, thread);
  std::memcpy(&waits[slot].thread, &wait.thread, sizeof(wait) - kAfterStart);
  notes[slot].stage.store(stage, std::memory_order_relaxed);
  start_of(slot).store(wait.start, std::memory_order_release);
}

bool WaitTable::release(std::size_t slot, std::int64_t key) {
  constexpr std::int64_t kBeingReleased = -1;
  if (!notes[slot].key.compare_exchange_strong(key, kBeingReleased)) return false;
  start_of(slot).store(0, std::memory_order_relaxed);
  notes[slot].key.store(0, std::memory_order_release);
  return true;
}

}  // namespace jvmbpf::agent
