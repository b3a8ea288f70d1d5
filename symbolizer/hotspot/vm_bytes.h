#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/memory.h"

namespace jvmbpf {

// A copy of one of the JVM's structures. A field that lies outside it reads as 0.
class VmBytes {
 public:
  // Empty if the memory can't be read or `size` is beyond anything that a JVM makes.
  VmBytes(const Memory& memory, std::uint64_t address, std::uint64_t size) {
    constexpr std::uint64_t kMaxSize = 4 << 20;
    if (size > kMaxSize) return;
    bytes_.resize(size);
    if (!memory.read(VirtAddr{address}, bytes_.data(), size)) bytes_.clear();
  }

  explicit operator bool() const { return !bytes_.empty(); }
  [[nodiscard]] std::string_view view() const { return bytes_; }

  template <typename T = std::uint64_t>
  [[nodiscard]] T at(std::uint64_t offset) const {
    T value{};
    if (offset <= bytes_.size() && sizeof(T) <= bytes_.size() - offset) {
      std::memcpy(&value, bytes_.data() + offset, sizeof(T));
    }
    return value;
  }

 private:
  std::string bytes_;
};

// The pointer at `address`, or 0 if it can't be read.
inline std::uint64_t pointer_at(const Memory& memory, std::uint64_t address) {
  return memory.get<std::uint64_t>(address).value_or(0);
}

// HotSpot's variable-length integers, as in scopes, line tables and field lists.
class CompressedStream {
 public:
  // From JDK 20 the encoding leaves out the byte 0: `excluded` is 1.
  CompressedStream(std::string_view bytes, std::uint32_t excluded)
      : bytes_(bytes), excluded_(excluded) {}

  // Past the end this gives 0 and failed() turns true.
  std::uint8_t byte() {
    failed_ |= bytes_.empty();
    if (failed_) return 0;
    const auto value = static_cast<std::uint8_t>(bytes_.front());
    bytes_.remove_prefix(1);
    return value;
  }

  std::uint32_t number() {
    std::uint32_t sum = 0;
    for (int shift = 0; shift <= 24; shift += 6) {
      const std::uint32_t next = byte();
      sum += (next - excluded_) << shift;
      if (next < 192) break;
    }
    return sum;
  }

  // A signed step, in two's complement.
  std::uint32_t step() {
    const std::uint32_t value = number();
    return (value >> 1) ^ -(value & 1);
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::size_t left() const { return bytes_.size(); }

 private:
  std::string_view bytes_;
  std::uint32_t excluded_;
  bool failed_ = false;
};

}  // namespace jvmbpf
