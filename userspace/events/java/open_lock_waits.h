#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "jvm-agent/lock_waits.h"
#include "userspace/runtimes/hotspot/jvm.h"

namespace jvmbpf {

struct OpenLockWait {
  Pid inner_tid;
  Nanos start;  // On our clock.
  std::uint64_t address;
  channel::LockWait slot;  // Its text ends in a zero, and all else is as the JVM wrote it.
};

// Reads one JVM's table of the waits that are under way.
class OpenLockWaits {
 public:
  // Those that began before `latest_start`.
  std::vector<OpenLockWait> read(Jvm& jvm, Nanos latest_start);

  static bool goes_on(const Jvm& jvm, const OpenLockWait& wait);

 private:
  std::optional<Nanos> clock_offset_;
  // By JavaThread* and start, since the address may soon be another thread's.
  absl::flat_hash_map<std::pair<std::uint64_t, Nanos>, Pid> tids_;
};

}  // namespace jvmbpf
