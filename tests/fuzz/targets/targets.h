#pragma once

// Our parsers' entry points, for libFuzzer and for the seeded mutations of the ordinary suite.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace jvmbpf::test {

struct FuzzTarget {
  std::string_view name;
  std::vector<std::string> (*seeds)();
  // Whether the input got through to a result, as every seed must. Throws if the product breaks a
  // promise.
  bool (*run)(std::string_view input);
};

extern const FuzzTarget kRecordingTarget, kTextTarget, kElfTarget, kWalkerTarget, kHotSpotTarget,
    kRingTarget, kMachineCodeTarget, kHttpTarget, kContextTarget, kJfrTarget, kPprofTarget,
    kPerfScriptTarget, kPythonTarget;

inline std::vector<FuzzTarget> fuzz_targets() {
  return {kRecordingTarget, kTextTarget,        kElfTarget,   kWalkerTarget,  kHotSpotTarget,
          kRingTarget,      kMachineCodeTarget, kHttpTarget,  kContextTarget, kJfrTarget,
          kPprofTarget,     kPerfScriptTarget,  kPythonTarget};
}

inline void promise(bool is_kept, const char* what) {
  if (!is_kept) throw std::logic_error{std::string{"broken promise: "} + what};
}

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace jvmbpf::test
