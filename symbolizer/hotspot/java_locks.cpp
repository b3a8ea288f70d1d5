#include "symbolizer/hotspot/java_locks.h"

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

blocker_role role_of_blocker(std::string_view class_name) {
  if (class_name.starts_with("java/util/concurrent/locks/Reentrant") ||
      class_name == "java/util/concurrent/locks/StampedLock") {
    return BLOCKER_LOCK;
  }
  return class_name.find("Future") != std::string_view::npos ? BLOCKER_FUTURE : BLOCKER_OTHER;
}

std::optional<JavaThreadId> JavaLocks::id_of(const JavaObject& thread) const {
  if (thread.is("java/lang/VirtualThread")) {
    return JavaThreadId{{}, thread.number<std::uint64_t>("tid"), thread.object("name").text()};
  }
  const auto java_thread = thread.number<std::uint64_t>("eetop");
  const Pid tid =
      java_thread != 0 ? tid_of_java_thread(objects_.vm(), objects_.memory(), java_thread) : Pid{};
  return tid != Pid{} ? std::optional{JavaThreadId{tid}} : std::nullopt;
}

std::optional<JavaThreadId> JavaLocks::monitor_owner(std::uint64_t owner, std::uint64_t object) {
  const std::uint64_t thread = owners_.find(objects_.vm(), objects_.memory(), owner, object);
  if (thread == 0)
    return objects_.layout().monitors_pin ? std::nullopt : id_of(containers_.find(owner));
  if (const JavaObject running = objects_.running_on(thread); running.is("java/lang/VirtualThread"))
    return id_of(running);
  return JavaThreadId{tid_of_java_thread(objects_.vm(), objects_.memory(), thread)};
}

AwaitedLock JavaLocks::of_monitor(std::uint64_t monitor) {
  const auto object_at = objects_.vm().offset({"ObjectMonitor::_object"}),
             owner_at = objects_.vm().offset({"ObjectMonitor::_owner"});
  if (!object_at || !owner_at) return {.is_monitor = true};
  const JavaObject object = objects_.in_handle(monitor + *object_at);
  return {std::string{object.class_name()}, true,
          monitor_owner(pointer_at(objects_.memory(), monitor + *owner_at), object.address()),
          object.address()};
}

std::optional<AwaitedLock> JavaLocks::parked_on(const JavaObject& thread) {
  const JavaObject blocker = thread.object("parkBlocker");
  if (role_of_blocker(blocker.class_name()) != BLOCKER_LOCK) return std::nullopt;
  return AwaitedLock{std::string{blocker.class_name()}, false,
                     id_of(blocker.object("exclusiveOwnerThread"))};
}

std::optional<AwaitedLock> JavaLocks::awaited_by(std::uint64_t thread, bool after_wait) {
  const auto monitor_in = [&](const jdk::Spellings& field) {
    const auto offset = objects_.vm().offset(field);
    return offset && thread != 0 ? pointer_at(objects_.memory(), thread + *offset) : 0;
  };
  std::uint64_t monitor = monitor_in(jdk::kPendingMonitor);
  if (monitor == 0 && after_wait) monitor = monitor_in(jdk::kWaitingMonitor);
  objects_.catch_up();
  auto lock = monitor != 0 ? of_monitor(monitor) : parked_on(objects_.running_on(thread));
  if (objects_.catch_up() == JavaObjects::Heap::kAsBefore) return lock;
  return monitor != 0 ? std::optional{AwaitedLock{.is_monitor = true}} : std::nullopt;
}

std::optional<AwaitedLock> JavaLocks::awaited_by(const JavaObject& thread, bool is_blocked) {
  constexpr std::uint32_t kMonitorInWaiter = 32;  // runtime/objectMonitor.hpp
  if (!is_blocked) return parked_on(thread);
  const auto waiter = thread.at<std::uint64_t>(
      waiter_field_ ? *waiter_field_
                    : waiter_field_.emplace(
                          added_field("_ZN23java_lang_VirtualThread20_objectWaiter_offsetE")));
  const std::uint64_t monitor =
      waiter != 0 ? pointer_at(objects_.memory(), waiter + kMonitorInWaiter) : 0;
  return monitor != 0 ? of_monitor(monitor) : AwaitedLock{.is_monitor = true};
}

// They lie at the start of its newest chunk's stack, as addresses until a collector has seen that.
std::vector<std::uint64_t> JavaLocks::locked_by(const JavaObject& chunk,
                                                std::uint32_t stack_offset) {
  if (!lock_count_field_)
    lock_count_field_ = added_field("_ZN26jdk_internal_vm_StackChunk21_lockStackSize_offsetE");
  std::vector<std::uint64_t> objects;
  for (std::uint32_t i = 0; i < chunk.at<std::uint8_t>(*lock_count_field_); ++i) {
    const auto word = chunk.at<std::uint64_t>(stack_offset + 8 * i);
    objects.push_back(word);
    objects.push_back(
        objects_.follow(objects_.reference_size() == 4 ? word & UINT32_MAX : word).address());
  }
  return objects;
}

// The JVM adds some fields to a class, and only its symbols tell where. 0 if they don't.
std::uint32_t JavaLocks::added_field(std::string_view symbol) const {
  return objects_.memory().get<std::uint16_t>(objects_.vm().symbol(symbol).value_or(0)).value_or(0);
}

}  // namespace jvmbpf
