#pragma once

#include <dwarf.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace jvmbpf {

// Reads DWARF's encodings of numbers. Past the end it gives 0, and failed() turns true.
class DwarfCursor {
 public:
  // `address` is that of the first byte, from which a relative pointer counts.
  explicit DwarfCursor(std::string_view bytes, std::uint64_t address = 0)
      : bytes_(bytes), end_address_(address + bytes.size()) {}

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return bytes_.empty(); }
  [[nodiscard]] std::string_view rest() const { return bytes_; }
  [[nodiscard]] std::uint64_t address() const { return end_address_ - bytes_.size(); }

  std::string_view bytes(std::uint64_t size) {
    failed_ |= size > bytes_.size();
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T fixed() {
    T value{};
    const std::string_view taken = bytes(sizeof(T));
    if (!failed_) std::memcpy(&value, taken.data(), sizeof(T));
    return value;
  }
  std::uint8_t byte() { return fixed<std::uint8_t>(); }

  std::uint64_t uleb() { return leb(false); }
  std::int64_t sleb() { return static_cast<std::int64_t>(leb(true)); }

  // `encoding` is a DW_EH_PE_ constant. Code is only ever given absolutely or from here.
  std::uint64_t pointer(std::uint8_t encoding, bool is_64_bit) {
    const std::uint8_t origin = encoding & 0xf0;
    failed_ |= origin != DW_EH_PE_absptr && origin != DW_EH_PE_pcrel;
    const std::uint64_t base = origin == DW_EH_PE_pcrel ? address() : 0;
    return (base + number(encoding, is_64_bit)) & (is_64_bit ? UINT64_MAX : UINT32_MAX);
  }

  // In the format of such an encoding, whatever it counts from.
  std::uint64_t number(std::uint8_t encoding, bool is_64_bit) {
    switch (encoding & 0x0f) {
      case DW_EH_PE_absptr:
        return is_64_bit ? fixed<std::uint64_t>() : fixed<std::uint32_t>();
      case DW_EH_PE_uleb128:
        return uleb();
      case DW_EH_PE_sleb128:
        return sleb();
      case DW_EH_PE_udata2:
        return fixed<std::uint16_t>();
      case DW_EH_PE_sdata2:
        return fixed<std::int16_t>();
      case DW_EH_PE_udata4:
        return fixed<std::uint32_t>();
      case DW_EH_PE_sdata4:
        return fixed<std::int32_t>();
      case DW_EH_PE_udata8:
      case DW_EH_PE_sdata8:
        return fixed<std::uint64_t>();
      default:
        failed_ = true;
        return 0;
    }
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7f) << shift;
      if (next >= 0x80) continue;
      const bool is_negative = is_signed && next >= 0x40 && shift + 7 < 64;
      return is_negative ? value | UINT64_MAX << (shift + 7) : value;
    }
    failed_ = true;
    return 0;
  }

  std::string_view bytes_;
  std::uint64_t end_address_;
  bool failed_ = false;
};

}  // namespace jvmbpf
