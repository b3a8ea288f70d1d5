#include "base/text.h"

#include <absl/strings/str_replace.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>

namespace jvmbpf {
namespace {

bool steers_terminal(UChar32 c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string repair_text(std::string_view bytes, bool keep_controls) {
  if (std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string{bytes};
  }
  std::string text;
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  for (std::size_t end = 0; end < bytes.size();) {
    const std::size_t start = end;
    UChar32 character = 0;
    U8_NEXT(data, end, bytes.size(), character);  // NOLINT(bugprone-*): ICU's macro.
    if (character < 0) {
      text += "\uFFFD";
    } else if (!keep_controls && steers_terminal(character)) {
      text += '_';
    } else {
      text += bytes.substr(start, end - start);
    }
  }
  return text;
}

}  // namespace

std::string to_valid_utf8(std::string_view bytes) { return repair_text(bytes, true); }

std::string printable(std::string_view bytes) { return repair_text(bytes, false); }

std::string_view truncate_utf8(std::string_view text, std::size_t limit) {
  while (limit > 0 && limit < text.size() && U8_IS_TRAIL(text[limit])) --limit;
  return text.substr(0, limit);
}

std::string shell_quoted(const std::string& word) {
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

}  // namespace jvmbpf
