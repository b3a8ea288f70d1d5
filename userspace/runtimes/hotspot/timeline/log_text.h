#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace jvmbpf {

// What follows the first `key` and any spaces, up to one of `ends`. Empty if there is no `key`.
inline std::string_view word_behind(std::string_view text, std::string_view key,
                                    std::string_view ends = " ") {
  const std::size_t found = text.find(key);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(std::min(text.find_first_not_of(' ', found + key.size()), text.size()));
  return text.substr(0, text.find_first_of(ends));
}

inline std::optional<std::uint64_t> number_behind(std::string_view text, std::string_view key) {
  const std::string_view word = word_behind(text, key);
  std::uint64_t value = 0;
  if (std::from_chars(word.begin(), word.end(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

}  // namespace jvmbpf
