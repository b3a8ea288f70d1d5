#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/result.h"
#include "userspace/views/top/screen.h"

struct screen;

namespace jvmbpf {

// Takes over the terminal, and puts it back as it was when destroyed.
class Terminal {
 public:
  static Result<Terminal> open();

  [[nodiscard]] std::size_t height() const;
  // Lines are cut to the width, and can't send the terminal a command.
  void show(const std::vector<ScreenLine>& lines);
  // Never waits. Text past ASCII comes a byte at a time.
  std::optional<char32_t> next_key();

 private:
  struct Restore {
    void operator()(screen* handle) const;
  };
  explicit Terminal(screen* handle) : screen_(handle) {}

  std::unique_ptr<screen, Restore> screen_;
};

}  // namespace jvmbpf
