#pragma once

#include <cstdint>
#include <vector>

#include "base/types.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// In the JVM's PID namespace, for a JavaThread*. 0 if it can't be read.
Pid tid_of_java_thread(const VmStructs& vm, const Memory& memory, std::uint64_t thread);

// Finds the thread behind a value of ObjectMonitor::_owner: a JavaThread*, an address in a thread's
// stack, or from JDK 24 on a Java thread id. It remembers threads, and checks the one that it
// gives.
class MonitorOwners {
 public:
  static constexpr std::uint64_t kAnonymous = 1;

  // The JavaThread*, or 0 if the owner has ended or is virtual. An anonymous one is found by the
  // address of the monitor's `object`, if that is given.
  std::uint64_t find(const VmStructs& vm, const Memory& memory, std::uint64_t owner,
                     std::uint64_t object = 0);

 private:
  struct Owner {
    std::uint64_t thread, id, stack_base, stack_size;
    std::vector<std::uint64_t> locked{};  // Objects whose monitors don't know of it.
    [[nodiscard]] bool is(std::uint64_t owner, std::uint64_t object) const;
  };
  static Owner read(const VmStructs& vm, const Memory& memory, std::uint64_t thread);

  std::vector<Owner> threads_;
  Nanos next_reading_ = 0;
};

}  // namespace jvmbpf
