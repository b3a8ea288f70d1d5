#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace jvmbpf::agent {

// Bytes for a record whose size is not known beforehand. Not for signal handlers.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(bytes_); }

  void append(const void* bytes, std::size_t size) {
    if (size == 0 || !reserve(size_ + size)) return;
    std::memcpy(bytes_ + size_, bytes, size);
    size_ += size;
  }
  template <typename T>
  void append(const T& value) {
    append(&value, sizeof(value));
  }
  void append_text(const char* text) {
    const auto size = static_cast<std::uint16_t>(text == nullptr ? 0 : ::strnlen(text, 0xffff));
    append(size);
    append(text, size);
  }
  void shrink_to(std::size_t size) { size_ = size; }

  // False once memory has run out.
  [[nodiscard]] bool whole() const { return whole_; }
  [[nodiscard]] const char* data() const { return bytes_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  bool reserve(std::size_t size) {
    if (size <= capacity_) return true;
    void* grown = std::realloc(bytes_, 2 * size + 1024);
    if (grown == nullptr) return whole_ = false;
    bytes_ = static_cast<char*>(grown);
    capacity_ = 2 * size + 1024;
    return true;
  }

  char* bytes_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  bool whole_ = true;
};

}  // namespace jvmbpf::agent
