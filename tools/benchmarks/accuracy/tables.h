#pragma once

#include <string>
#include <vector>

#include "tests/support/jdk.h"

namespace jvmbpf::test {

// Each prints a Markdown table, and says whether its targets are met.
bool print_planted_table(const std::vector<Jdk>& jdks, const std::vector<std::string>& cases,
                         const Command& flags);
bool print_programs_table(const std::vector<Jdk>& jdks, const std::vector<std::string>& programs,
                          const Command& flags);

}  // namespace jvmbpf::test
