#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "symbolizer/hotspot/java_heap.h"

namespace jvmbpf {

// The full names of a JVM's threads, of which the kernel keeps 15 bytes at best.
class JavaThreadNames {
 public:
  // The error's code is ENOTSUP for an unknown layout. The arguments must outlive the result.
  static Result<JavaThreadNames> create(const VmStructs& vm, const Memory& memory);

  // The thread's name now, for about ten system calls however many threads there are. `inner_tid`
  // is as the JVM's own PID namespace counts, and `comm` is the kernel's name for the thread.
  // Nothing for a thread that is not Java's or has ended, and at times while objects move: keep
  // `comm` and ask again later.
  std::optional<std::string> name(std::uint32_t inner_tid, std::string_view comm);

 private:
  JavaThreadNames(const VmStructs& vm, const Memory& memory, const NameLayout& layout);

  [[nodiscard]] std::uint32_t tid_of(std::uint64_t thread) const;
  std::uint64_t find_thread(std::uint32_t tid);
  void read_new_threads();

  const VmStructs& vm_;
  const Memory& memory_;
  JavaHeap heap_;
  std::uint32_t os_thread_ = 0, thread_id_ = 0, thread_object_ = 0;
  std::uint32_t name_field_ = 0, java_thread_field_ = 0;
  bool object_is_in_handle_;
  bool references_go_stale_;
  std::unordered_map<std::uint32_t, std::uint64_t> threads_;
};

}  // namespace jvmbpf
