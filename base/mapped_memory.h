#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

#include "base/result.h"

namespace jvmbpf {

// The one owner of a shared mapping of a descriptor.
class MappedMemory {
 public:
  static Result<MappedMemory> map(int fd, std::size_t size, int protection) {
    void* address = ::mmap(nullptr, size, protection, MAP_SHARED, fd, 0);
    if (address == MAP_FAILED) return Error::from_errno("cannot map memory");
    return MappedMemory{address, size};
  }

  template <typename T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(address_.get());
  }
  [[nodiscard]] std::size_t size() const { return address_.get_deleter().size; }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(void* address) const { ::munmap(address, size); }
  };
  MappedMemory(void* address, std::size_t size) : address_(address, Unmap{size}) {}

  std::unique_ptr<void, Unmap> address_;
};

}  // namespace jvmbpf
