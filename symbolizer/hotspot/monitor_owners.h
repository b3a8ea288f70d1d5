#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// In the JVM's PID namespace, for a JavaThread*. 0 if it can't be read.
Pid tid_of_java_thread(const VmStructs& vm, const Memory& memory, std::uint64_t thread);

// The monitor that a thread is entering or waits on. What can't be read is empty.
struct AwaitedMonitor {
  std::string signature;  // Of its object's class.
  std::uint64_t owner = 0;
};
AwaitedMonitor awaited_monitor(const VmStructs& vm, const Memory& memory, std::uint64_t thread);

// Finds the thread behind a value of ObjectMonitor::_owner: a JavaThread*, an address in a thread's
// stack, or from JDK 24 on a Java thread id. It remembers threads, so keep it only briefly.
class MonitorOwners {
 public:
  // The tid in the JVM's PID namespace. Nothing if the owner has ended, is virtual or is anonymous.
  std::optional<Pid> find(const VmStructs& vm, const Memory& memory, std::uint64_t owner);

 private:
  struct Owner {
    std::uint64_t thread, id, stack_base, stack_size;
    [[nodiscard]] bool is(std::uint64_t owner) const {
      return owner == id || stack_base - 1 - owner < stack_size;
    }
  };
  static Owner read(const VmStructs& vm, const Memory& memory, std::uint64_t thread);

  std::vector<Owner> threads_;
  Nanos next_reading_ = 0;
};

}  // namespace jvmbpf
