#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/own_code.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

// One of the user's methods. A recursive one counts once for each stack, at its innermost call.
struct OwnMethod {
  std::string name;
  std::uint64_t total = 0;
  std::uint64_t own =
      0;  // While none of the user's is below it: its self, and the libraries it calls.
  std::uint32_t line = 0;  // Its costliest, or 0.
  std::string callee;      // The costliest at that line. Empty for the method's own instructions.
  std::uint64_t in_callee = 0;
  bool only_calls_on = false;  // It passes nearly all on to another of the user's, or dispatches.
};

// By falling total.
std::vector<OwnMethod> own_methods(const Selection& selection, const OwnCode& own);

// Up to `limit` of them that say the most, in their order. Those with most own time are among them.
std::vector<OwnMethod> telling_methods(const std::vector<OwnMethod>& methods, std::size_t limit);

}  // namespace jvmbpf
