#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "symbolizer/hotspot/java_heap.h"

namespace jvmbpf {

// Whether the kernel's `comm` is that name, or what a JVM makes of it to fit 15 bytes: its start
// or, from JDK 26, its two ends, as in "Signal ..atcher".
bool is_short_for(std::string_view comm, std::string_view name);

// In UTF-8, from the bytes of a thread_name. One that may be stale counts only if it is the name
// that the thread had `before`, or fits `comm`, the kernel's name for it.
std::optional<std::string> decode_thread_name(std::span<const std::byte> name,
                                              std::string_view comm, std::string_view before = {});

// Of the same bytes. 0 unless they are a virtual thread's.
std::uint64_t virtual_id_in(std::span<const std::byte> name);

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

  // As the kernel side reads it: that of the virtual thread, if it carries one.
  thread_name running_on(std::uint32_t inner_tid);
  // Its JavaThread*, or 0.
  std::uint64_t find_thread(std::uint32_t tid);

  // For the kernel side.
  [[nodiscard]] const thread_name_layout& layout() const { return layout_; }

 private:
  JavaThreadNames(const VmStructs& vm, const Memory& memory) : vm_(vm), memory_(memory) {}

  [[nodiscard]] std::uint32_t tid_of(std::uint64_t thread) const;
  void read_new_threads();

  const VmStructs& vm_;
  const Memory& memory_;
  thread_name_layout layout_{};
  std::uint32_t os_thread_ = 0, thread_id_ = 0;
  std::unordered_map<std::uint32_t, std::uint64_t> threads_;
};

}  // namespace jvmbpf
