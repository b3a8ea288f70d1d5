#pragma once

#include <cstddef>

namespace jvmbpf::agent {

// The options of -agentpath, as a command line for the jvmbpf program, which checks their values.
class LaunchOptions {
 public:
  // Gives what is wrong with them, or null.
  const char* parse(const char* options);

  [[nodiscard]] char* const* words() const { return words_; }
  [[nodiscard]] bool has_delay() const { return has_delay_; }

 private:
  static constexpr std::size_t kMaxWords = 64;

  void add_word(const char* text, std::size_t size);
  void add_word(const char* text);

  char* words_[kMaxWords + 1]{};  // Ends with null.
  std::size_t count_ = 0;
  bool has_delay_ = false;
  bool too_long_ = false;
};

}  // namespace jvmbpf::agent
