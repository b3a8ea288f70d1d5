#pragma once

// The rules that go by what is spent under certain frames.

#include <cstdint>
#include <span>
#include <string_view>

namespace jvmbpf {

// What counts of the frames below a match. The outermost match has the sample, as it is nearest to
// what the user wrote: a logger's String.format is logging.
enum class CallScope : std::uint8_t {
  kAll,
  kUntilOwnCode,  // It calls back into the program, as a class initialiser does.
  kWork,          // The same, but it may be the program's job, and gives way to a kAll.
  kItself,        // It only passes calls on, and gives way to all but the JDK's helpers.
};

struct CallRule {
  std::string_view name;
  std::string_view what;  // "WHAT takes 20.0% of shop.Main (4711)".
  double share;           // Of a process's CPU time.
  CallScope scope;
  std::string_view pattern;  // For a frame's whole name.
  std::string_view advice;
};

std::span<const CallRule> call_rules();
const CallRule& call_rule_named(std::string_view name);

}  // namespace jvmbpf
