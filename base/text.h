#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace jvmbpf {

// Replaces each sequence that is not valid UTF-8 with U+FFFD.
std::string to_valid_utf8(std::string_view bytes);

// Valid UTF-8 on one line that a terminal only displays: control characters, line separators and
// overrides of the writing direction become `_`.
std::string printable(std::string_view bytes);

// At most `limit` bytes of valid UTF-8 text, ending between two characters.
std::string_view truncate_utf8(std::string_view text, std::size_t limit);

// As one word of a command that the reader can paste.
std::string shell_quoted(const std::string& word);

}  // namespace jvmbpf
