#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace jvmbpf::agent {

// Reads memory that may not be mapped, giving zeros there. Safe in a signal handler; changes errno.
class CarefulReader {
 public:
  explicit CarefulReader(std::uintptr_t known_readable) : good_page_(known_readable / kPage) {}

  template <typename T>
  T at(std::uintptr_t address) {
    T value{};
    if (readable(address) && readable(address + sizeof(T) - 1)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address comes from a register.
      std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof(T));
    }
    return value;
  }
  std::uintptr_t word(std::uintptr_t address) { return at<std::uintptr_t>(address); }

  template <std::size_t kSize>
  bool matches(std::uintptr_t address, const char (&bytes)[kSize]) {
    for (std::size_t i = 0; i + 1 < kSize; ++i) {
      if (at<char>(address + i) != bytes[i]) return false;
    }
    return true;
  }

 private:
  static constexpr std::uintptr_t kPage = 4096;

  // The kernel reads the mask before it rejects the command, and no sandbox forbids this call.
  bool readable(std::uintptr_t address) {
    const std::uintptr_t page = address / kPage;
    if (page == 0) return false;
    if (page == good_page_) return true;
    if (::syscall(SYS_rt_sigprocmask, ~0, page * kPage, nullptr, 8) != 0 && errno != EINVAL) {
      return false;
    }
    good_page_ = page;
    return true;
  }

  std::uintptr_t good_page_;
};

}  // namespace jvmbpf::agent
