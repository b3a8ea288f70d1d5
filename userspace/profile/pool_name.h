#pragma once

#include <string>
#include <string_view>

namespace jvmbpf {

// A thread's name with `*` for its last number: `http-nio-8080-exec-*`, `pool-1-thread-*`.
inline std::string pool_name(std::string_view thread) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t last = thread.find_last_of(kDigits);
  if (last == std::string_view::npos || thread.find('*', last) != std::string_view::npos) {
    return std::string{thread};
  }
  const std::size_t first = thread.find_last_not_of(kDigits, last) + 1;
  // That of `C2 CompilerThread` and `G1 Service` is part of a word.
  const bool is_in_word = first == 1 && thread.substr(last + 1).starts_with(' ');
  return is_in_word ? std::string{thread}
                    : std::string{thread}.replace(first, last + 1 - first, "*");
}

}  // namespace jvmbpf
