#pragma once

#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/usage_error.h"

namespace jvmbpf {

// Matches what any of its patterns does.
class AnyPattern {
 public:
  Result<void> add(std::string_view option, const std::string& pattern) {
    const RE2& compiled = *patterns_.emplace_back(std::make_unique<RE2>(pattern, RE2::Quiet));
    if (compiled.ok()) return {};
    return usage_error(std::string{option} + ": bad regular expression: " + compiled.error())
        .with_hint("put a backslash before characters such as ( [ $ to mean themselves");
  }
  [[nodiscard]] bool empty() const { return patterns_.empty(); }
  [[nodiscard]] bool matches(std::string_view text) const {
    return std::ranges::any_of(patterns_, [&](const auto& pattern) {
      return RE2::PartialMatch({text.data(), text.size()}, *pattern);
    });
  }

 private:
  std::vector<std::unique_ptr<RE2>> patterns_;
};

}  // namespace jvmbpf
