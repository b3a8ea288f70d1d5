#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace jvmbpf {

// Takes apart a binary record. Past the end it gives zeros, and ok() turns false.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take_bytes(std::size_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view bytes = ok_ ? rest_.substr(0, size) : std::string_view{};
    rest_.remove_prefix(ok_ ? size : rest_.size());
    return bytes;
  }
  template <typename T>
  T take() {
    T value{};
    const std::string_view bytes = take_bytes(sizeof(T));
    if (ok_) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }
  std::string_view take_text() { return take_bytes(take<std::uint16_t>()); }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace jvmbpf
