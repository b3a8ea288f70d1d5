// The waits that are under way, for the recorder to read at Control::lock_waits. A wait that ends
// goes to the probe; this is how one that doesn't is seen.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jvm-agent/probe_call.h"

namespace jvmbpf::channel {

// Times are on CLOCK_MONOTONIC, in the JVM's time namespace.
struct LockWait {
  // Since when the thread is kept from the lock. 0 in a free slot, and negative while the thread
  // waits to be notified or signalled.
  std::int64_t start;
  std::uint64_t thread;  // A JavaThread*, or 0 for a virtual thread.
  std::uint64_t owner;   // As ProbeCall::id.
  ProbeKind kind;
  std::uint32_t began_unhooked;  // So its end may not go to the probe.
  char text[220];
};
static_assert(sizeof(LockWait) == 256);

constexpr std::size_t kMaxLockWaits = 1 << 14;

// The slots follow.
struct alignas(64) LockWaitsHeader {
  std::int64_t started;  // No time before this counts.
  std::int64_t now;      // A few milliseconds old.
  std::uint64_t slots_used;
};

}  // namespace jvmbpf::channel
