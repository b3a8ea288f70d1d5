#include "symbolizer/jit/java_names.h"

#include <algorithm>
#include <cstdint>

namespace jvmbpf {
namespace {

// Drops `marker` and what follows it, if that is a number made of `digits`.
bool drop_numbered_suffix(std::string_view& name, std::string_view marker,
                          std::string_view digits) {
  const std::size_t at = name.rfind(marker);
  if (at == std::string_view::npos) return false;
  const std::string_view number = name.substr(at + marker.size());
  if (number.empty() || number.find_first_not_of(digits) != std::string_view::npos) return false;
  name.remove_suffix(name.size() - at);
  return true;
}

std::string_view without_hidden_suffix(std::string_view name) {
  constexpr std::string_view kDecimal = "0123456789";
  constexpr std::string_view kHex = "0123456789abcdef";
  // HotSpot, JVMTI and Class.getName() each have their own separator. JDK 8 appends a hash.
  for (const std::string_view marker : {"+0x", ".0x", "/0x"}) {
    if (drop_numbered_suffix(name, marker, kHex)) break;
  }
  if (!drop_numbered_suffix(name, "/", kDecimal)) drop_numbered_suffix(name, ".", kDecimal);
  std::string_view lambda = name;
  if (drop_numbered_suffix(lambda, "$", kDecimal) && lambda.ends_with("$$Lambda")) return lambda;
  return name;
}

// The 10 bits of the surrogate at the start of `text`, whose second byte starts with `tag`, or -1.
int surrogate_bits(std::string_view text, std::uint8_t tag) {
  if (text.size() < 3 || text[0] != '\xed') return -1;
  const auto second = static_cast<std::uint8_t>(text[1]);
  if ((second & 0xf0) != tag) return -1;
  return (second & 0x0f) << 6 | (text[2] & 0x3f);
}

}  // namespace

std::string from_modified_utf8(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const int high = surrogate_bits(text, 0xa0);
    const int low = high < 0 ? -1 : surrogate_bits(text.substr(3), 0xb0);
    if (low >= 0) {
      const int code = 0x10000 + (high << 10 | low);
      out += static_cast<char>(0xf0 | code >> 18);
      for (const int shift : {12, 6, 0}) out += static_cast<char>(0x80 | (code >> shift & 0x3f));
      text.remove_prefix(6);
    } else if (text.starts_with("\xc0\x80")) {
      out += '\0';
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string to_modified_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    if ((text.front() & 0xf8) != 0xf0 || text.size() < 4) {
      out += text.front();
      text.remove_prefix(1);
      continue;
    }
    int code = text.front() & 0x07;
    for (const char byte : text.substr(1, 3)) code = code << 6 | (byte & 0x3f);
    code -= 0x10000;
    for (const int surrogate : {0xd800 | (code >> 10 & 0x3ff), 0xdc00 | (code & 0x3ff)}) {
      out += '\xed';
      for (const int shift : {6, 0}) out += static_cast<char>(0x80 | (surrogate >> shift & 0x3f));
    }
    text.remove_prefix(4);
  }
  return out;
}

std::string java_class_name(std::string_view internal_name) {
  if (internal_name.starts_with('L') && internal_name.ends_with(';')) {
    internal_name = internal_name.substr(1, internal_name.size() - 2);
  }
  std::string name = from_modified_utf8(without_hidden_suffix(internal_name));
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

std::string java_frame_name(std::string_view internal_class_name, std::string_view method) {
  return java_class_name(internal_class_name) + '.' + from_modified_utf8(method);
}

}  // namespace jvmbpf
