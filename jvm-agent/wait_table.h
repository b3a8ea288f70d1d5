// The agent's end of lock_waits.h. Any thread may use it, and none waits for another.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "jvm-agent/lock_waits.h"

namespace jvmbpf::agent {

// What ends a slot's wait, or turns it into a wait for the lock.
enum class WaitStage : std::uint32_t { kEntering, kParked, kAwaitsNotify, kAwaitsSignal };

// The agent's own part of a slot.
struct WaitNote {
  std::atomic<std::int64_t> key;  // 0 in a free slot.
  std::atomic<WaitStage> stage;
  std::atomic<std::int32_t>
      doubt;  // The wait for the lock may have begun this long before `start`.
};

// A key has a few places among the first 64 slots, a few among the first 128, and so on. So only
// as much of the table is touched as there are waits.
template <typename Test>
std::optional<std::size_t> first_place(std::int64_t key, std::size_t limit, Test test) {
  constexpr std::size_t kFirstSize = 64;
  constexpr std::size_t kPlaces = 8;
  const std::uint64_t hash = static_cast<std::uint64_t>(key) * 0x9e37'79b9'7f4a'7c15 >> 40;
  for (std::size_t size = kFirstSize; size <= limit; size *= 2) {
    const std::size_t first = size == kFirstSize ? 0 : size / 2;
    for (std::size_t i = 0; i < kPlaces; ++i) {
      const std::size_t slot = first + ((hash + i) & (size - first - 1));
      if (test(slot, size)) return slot;
    }
  }
  return std::nullopt;
}

struct WaitTable {
  channel::LockWaitsHeader header;
  channel::LockWait waits[channel::kMaxLockWaits];
  WaitNote notes[channel::kMaxLockWaits];

  // Nothing if all the places for this key below `limit` are taken.
  std::optional<std::size_t> claim(std::int64_t key, std::size_t limit = channel::kMaxLockWaits);
  template <typename Test>
  std::optional<std::size_t> find(std::int64_t key, Test test) {
    return first_place(key, slots_used(), [&](std::size_t slot, std::size_t /*size*/) {
      return notes[slot].key == key && test(slot);
    });
  }
  // Makes a claimed slot visible.
  void publish(std::size_t slot, WaitStage stage, const channel::LockWait& wait);
  // False if another thread has just released it.
  bool release(std::size_t slot, std::int64_t key);

  std::atomic_ref<std::int64_t> start_of(std::size_t slot) {
    return std::atomic_ref{waits[slot].start};
  }
  std::size_t slots_used() { return std::atomic_ref{header.slots_used}.load(); }
};

extern WaitTable wait_table;

}  // namespace jvmbpf::agent
