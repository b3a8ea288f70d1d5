#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/frame.h"

namespace jvmbpf {

enum class LineStyle : std::uint8_t { kPlain, kTitle, kReversed, kFaint };

// The text may hold any bytes.
struct ScreenLine {
  std::string text;
  LineStyle style = LineStyle::kPlain;
  std::optional<FrameKind> kind;  // Picks a colour.
};

// A key is its character, or one of these.
constexpr char32_t kKeyEnter = '\n';
constexpr char32_t kKeyEscape = 27;
constexpr char32_t kKeyBackspace = 127;
constexpr char32_t kKeyUp = 0x110000;  // Past Unicode.
constexpr char32_t kKeyDown = kKeyUp + 1;
constexpr char32_t kKeyLeft = kKeyUp + 2;
constexpr char32_t kKeyRight = kKeyUp + 3;
constexpr char32_t kKeyPageUp = kKeyUp + 4;
constexpr char32_t kKeyPageDown = kKeyUp + 5;
constexpr char32_t kKeyHome = kKeyUp + 6;
constexpr char32_t kKeyEnd = kKeyUp + 7;
constexpr char32_t kKeyOther = kKeyUp + 8;  // Also a resize.

}  // namespace jvmbpf
