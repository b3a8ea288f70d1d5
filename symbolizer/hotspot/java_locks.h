#pragma once

#include <optional>
#include <string>

#include "bpf/handoffs_abi.h"
#include "symbolizer/hotspot/monitor_owners.h"
#include "symbolizer/hotspot/thread_containers.h"

namespace jvmbpf {

blocker_role role_of_blocker(std::string_view class_name);

// A platform thread or a virtual one.
struct JavaThreadId {
  Pid inner_tid{};
  std::uint64_t virtual_id = 0;
  std::string virtual_name{};

  auto operator<=>(const JavaThreadId&) const = default;
};

struct AwaitedLock {
  std::string class_name;  // As the JVM spells it. Empty if it can't be read.
  bool is_monitor = false;
  std::optional<JavaThreadId> holder{};
  std::uint64_t object = 0;  // Of a monitor: where its object was.
};

// Says which lock a thread waits for, and who holds that now. It borrows its arguments.
class JavaLocks {
 public:
  JavaLocks(JavaObjects& objects, ThreadContainers& containers)
      : objects_(objects), containers_(containers) {}

  // Of a JavaThread*. With `after_wait`, a monitor in whose Object.wait it is counts too.
  std::optional<AwaitedLock> awaited_by(std::uint64_t thread, bool after_wait = false);
  // Of an unmounted VirtualThread, between two calls of JavaObjects::catch_up().
  std::optional<AwaitedLock> awaited_by(const JavaObject& thread, bool is_blocked);
  // Likewise, of its newest StackChunk: among these are the objects that it holds, and whose
  // monitors don't know of it.
  std::vector<std::uint64_t> locked_by(const JavaObject& chunk, std::uint32_t stack_offset);
  // The thread behind a value of ObjectMonitor::_owner.
  std::optional<JavaThreadId> monitor_owner(std::uint64_t owner, std::uint64_t object = 0);

 private:
  [[nodiscard]] std::uint32_t added_field(std::string_view symbol) const;
  AwaitedLock of_monitor(std::uint64_t monitor);
  std::optional<AwaitedLock> parked_on(const JavaObject& thread);
  [[nodiscard]] std::optional<JavaThreadId> id_of(const JavaObject& thread) const;

  JavaObjects& objects_;
  ThreadContainers& containers_;
  MonitorOwners owners_;
  std::optional<std::uint32_t> waiter_field_, lock_count_field_;
};

}  // namespace jvmbpf
