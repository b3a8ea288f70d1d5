#pragma once

// The sentences of a comparison, which its text and its page share.

#include <string>
#include <vector>

#include "userspace/query/diff.h"

namespace jvmbpf {

// What is compared, and why.
std::string basis_text(const Diff& diff);

struct OverallText {
  std::string figure;  // "+18.5%", or "None" for what sampling explains.
  std::string remark;
};
OverallText overall_text(const Diff& diff);

// What differs in the setup, and what was inlined.
std::vector<std::string> diff_notes(const Diff& diff);

}  // namespace jvmbpf
