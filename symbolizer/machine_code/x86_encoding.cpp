#include "symbolizer/machine_code/x86_encoding.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace jvmbpf {
namespace {

constexpr std::size_t kLongestX86Instruction = 15;
constexpr std::size_t kMostBytesRead = 48;  // A run of prefixes, and all that could follow it.

// What follows each opcode, sixteen to a row.
//   .  nothing     m  ModRM           p  it is a prefix   x  it is invalid
//   b  8 bits      B  ModRM, then b   w  16 bits          e  24 bits
//   z  16 or 32    Z  ModRM, then z   v  z or 64          a  an address
//   d  32 bits     t  ModRM, then b or z if it is `test`
constexpr std::string_view kOneByteOperands =
    "mmmmbzxxmmmmbzx."
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xx.mppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw...BZe.w..bx."
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbddxb...."
    "p.pp..tt......mm";
constexpr std::string_view kTwoByteOperands =
    "mmmmx.....x.xm.B"
    "mmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm"
    "......x..x.xxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmxxmmmm"
    "dddddddddddddddd"
    "mmmmmmmmmmmmmmmm"
    "...mBmxx...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";
static_assert(kOneByteOperands.size() == 256 && kTwoByteOperands.size() == 256);

class X86Splitter {
 public:
  // `bytes` has kMostBytesRead, so that no read needs a check.
  X86Splitter(const char* bytes, X86Encoding& out) : bytes_(bytes), out_(out) {}

  // False if they are no instruction.
  bool split() {
    take_opcode(take_prefixes());
    out_.opcode_register = (out_.opcode & 7) | base_high_;
    const char operands = out_.map == 0   ? kOneByteOperands[out_.opcode]
                          : out_.map == 1 ? kTwoByteOperands[out_.opcode]
                          : out_.map == 3 ? 'B'
                                          : 'm';
    if (operands == 'x' || operands == 'p') return false;
    if (operands == 'm' || operands == 'B' || operands == 'Z' || operands == 't') take_modrm();
    out_.immediate = take_signed(immediate_size(operands));
    out_.length = static_cast<std::uint8_t>(at_);
    return true;
  }

 private:
  std::uint8_t take() { return bytes_[at_++]; }

  std::int64_t take_signed(std::size_t size) {
    if (size == 0) return 0;
    std::uint64_t value = 0;
    std::memcpy(&value, &bytes_[at_], sizeof(value));
    at_ += size;
    const std::size_t unused = 64 - 8 * size;
    return static_cast<std::int64_t>(value << unused) >> unused;
  }

  void set_extensions(unsigned rxb) {
    reg_high_ = (rxb & 4) << 1;
    index_high_ = (rxb & 2) << 2;
    base_high_ = (rxb & 1) << 3;
  }

  // Gives the byte after them.
  std::uint8_t take_prefixes() {
    std::uint8_t byte = take();
    for (; kOneByteOperands[byte] == 'p' && at_ < kLongestX86Instruction; byte = take()) {
      const unsigned rex = (byte & 0xf0) == 0x40 ? byte : 0;  // It counts only if it comes last.
      set_extensions(rex);
      is_wide_ = (rex & 8) != 0;
      is_narrow_ |= byte == 0x66;
      has_short_address_ |= byte == 0x67;
      if (byte == 0xf2 || byte == 0xf3 || (byte == 0x66 && out_.prefix == 0)) out_.prefix = byte;
    }
    return byte;
  }

  void take_vex(std::uint8_t escape) {
    constexpr std::array<std::uint8_t, 4> kPrefixes = {0, 0x66, 0xf3, 0xf2};
    const unsigned first = take();
    const unsigned second = escape == 0xc5 ? first : take();
    set_extensions(~first >> 5 & (escape == 0xc5 ? 4 : 7));
    out_.map = escape == 0xc5 ? 1 : std::max(first & 7, 1U);
    out_.prefix = kPrefixes[second & 3];
    out_.vex_source = ~second >> 3 & 15;
    if (escape != 0x62) return;
    reg_high_ |= ~first & 16;
    rm_high_ = index_high_ << 1;
    out_.vex_source |= (~take() & 8) << 1;
  }

  void take_opcode(std::uint8_t byte) {
    out_.opcode = byte;
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
      take_vex(byte);
      out_.opcode = take();
    } else if (byte == 0x0f) {
      out_.opcode = take();
      out_.map = out_.opcode == 0x38 ? 2 : out_.opcode == 0x3a ? 3 : 1;
      if (out_.map != 1) out_.opcode = take();
    }
  }

  void take_modrm() {
    const unsigned modrm = take();
    const unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    out_.reg = (modrm >> 3 & 7) | reg_high_;
    if (mode == 3) {
      out_.rm = base | base_high_ | rm_high_;
      return;
    }
    out_.in_memory = true;
    if (base == 4) {
      const unsigned sib = take();
      base = sib & 7;
      if (const unsigned index = (sib >> 3 & 7) | index_high_; index != 4) out_.index = index;
    }
    const bool has_base = mode != 0 || base != 5;
    if (has_base) out_.base = base | base_high_;
    out_.displacement = static_cast<std::int32_t>(take_signed(mode == 1                ? 1
                                                              : mode == 2 || !has_base ? 4
                                                                                       : 0));
  }

  [[nodiscard]] std::size_t immediate_size(char operands) const {
    const std::size_t sized = is_narrow_ && !is_wide_ ? 2 : 4;
    switch (operands) {
      case 'b':
      case 'B':
        return 1;
      case 'w':
        return 2;
      case 'e':
        return 3;
      case 'd':
        return 4;
      case 'z':
      case 'Z':
        return sized;
      case 'v':
        return is_wide_ ? 8 : sized;
      case 'a':
        return has_short_address_ ? 4 : 8;
      case 't':
        return (out_.reg & 7) > 1 ? 0 : out_.opcode == 0xf6 ? 1 : sized;
      default:
        return 0;
    }
  }

  const char* bytes_;
  X86Encoding& out_;
  std::size_t at_ = 0;
  unsigned reg_high_ = 0, index_high_ = 0, base_high_ = 0, rm_high_ = 0;
  bool is_wide_ = false, is_narrow_ = false, has_short_address_ = false;
};

}  // namespace

std::optional<X86Encoding> split_x86_instruction(std::string_view bytes) {
  std::array<char, kMostBytesRead> padded;
  const char* start = bytes.data();
  if (bytes.size() < padded.size()) {
    padded.fill(0);
    bytes.copy(padded.data(), padded.size());
    start = padded.data();
  }
  std::optional<X86Encoding> found{std::in_place};
  if (!X86Splitter{start, *found}.split() ||
      found->length > std::min(bytes.size(), kLongestX86Instruction)) {
    found.reset();
  }
  return found;
}

}  // namespace jvmbpf
