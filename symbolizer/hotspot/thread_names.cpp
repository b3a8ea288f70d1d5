#include "symbolizer/hotspot/thread_names.h"

#include <cerrno>

#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

JavaThreadNames::JavaThreadNames(const VmStructs& vm, const Memory& memory,
                                 const NameLayout& layout)
    : vm_(vm),
      memory_(memory),
      heap_(vm, memory, layout),
      object_is_in_handle_(java_release(vm, memory) >= 16),
      references_go_stale_(vm.is_on(memory, "UseZGC")) {}

Result<JavaThreadNames> JavaThreadNames::create(const VmStructs& vm, const Memory& memory) {
  TRY_VALUE(layout, NameLayout::read(vm, memory));
  const std::uint64_t thread_class = well_known_class(vm, memory, "Thread");
  const auto os_thread = vm.offset({"JavaThread::_osthread", "Thread::_osthread"});
  const auto thread_id = vm.offset({"OSThread::_thread_id"});
  const auto thread_object = vm.offset({"JavaThread::_threadObj"});
  const auto name_field = find_java_field(vm, memory, layout, thread_class, "name");
  const auto java_thread_field = find_java_field(vm, memory, layout, thread_class, "eetop");
  if (!os_thread || !thread_id || !thread_object || !name_field || !java_thread_field) {
    return Error{"this JVM does not publish where its threads' names are", ENOTSUP};
  }
  JavaThreadNames names{vm, memory, layout};
  names.os_thread_ = *os_thread;
  names.thread_id_ = *thread_id;
  names.thread_object_ = *thread_object;
  names.name_field_ = *name_field;
  names.java_thread_field_ = *java_thread_field;
  return names;
}

std::optional<std::string> JavaThreadNames::name(std::uint32_t inner_tid, std::string_view comm) {
  const std::uint64_t thread = find_thread(inner_tid);
  if (thread == 0) return std::nullopt;
  const std::uint64_t root = thread + thread_object_;
  const std::uint64_t object =
      heap_.follow_root(object_is_in_handle_ ? pointer_at(memory_, root) : root);
  auto text = heap_.string(heap_.follow_field(object + name_field_));
  // The object points back at its thread, unless it has moved and something else lies there.
  if (!text || pointer_at(memory_, object + java_thread_field_) != thread) return std::nullopt;
  // ZGC reuses an object's old place before it mends the references, so this may be any string.
  // The launcher's thread is the one that the JVM does not name in the kernel.
  comm = comm.substr(0, comm.find('\xed'));  // Modified UTF-8 differs from there on.
  if (references_go_stale_ && !text->starts_with(comm) && *text != "main") return std::nullopt;
  return text;
}

std::uint32_t JavaThreadNames::tid_of(std::uint64_t thread) const {
  return memory_.get<std::uint32_t>(pointer_at(memory_, thread + os_thread_) + thread_id_)
      .value_or(0);
}

std::uint64_t JavaThreadNames::find_thread(std::uint32_t tid) {
  if (const auto known = threads_.find(tid); known != threads_.end()) {
    if (tid_of(known->second) == tid) return known->second;
    threads_.erase(known);
  }
  read_new_threads();
  const auto found = threads_.find(tid);
  return found == threads_.end() ? 0 : found->second;
}

void JavaThreadNames::read_new_threads() {
  // Not just one: a thread that attaches again can come back with its old address.
  constexpr int kKnownThreadsToStop = 4;
  constexpr std::size_t kSpareEntries = 1024;
  const std::size_t alive =
      vm_.static_value<std::uint16_t>(memory_, {"Threads::_number_of_threads"}).value_or(0);
  if (threads_.size() > 2 * alive + kSpareEntries) threads_.clear();
  int known = 0;
  vm_.visit_java_threads(memory_, [&](std::uint64_t thread) {
    known = std::exchange(threads_[tid_of(thread)], thread) == thread ? known + 1 : 0;
    return known < kKnownThreadsToStop;
  });
}

}  // namespace jvmbpf
