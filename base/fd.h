#pragma once

#include <unistd.h>

#include <utility>

namespace jvmbpf {

// The one owner of a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    Fd old{std::exchange(fd_, other.release())};
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// A std::unique_ptr deleter for a C library's handle.
template <auto kDestroy>
struct DeleteWith {
  template <typename T>
  void operator()(T* handle) const {
    kDestroy(handle);
  }
};

}  // namespace jvmbpf
