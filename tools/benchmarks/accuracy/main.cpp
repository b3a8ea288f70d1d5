#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "tests/support/planted.h"
#include "tools/benchmarks/accuracy/tables.h"

int main(int count, char** words) try {
  using namespace jvmbpf::test;
  const std::vector<std::string> all_cases = planted_cases();
  const std::vector<std::string> all_programs = {"javac", "database", "text"};
  std::vector<Jdk> jdks;
  std::vector<std::string> cases, programs;
  Command flags;
  for (const std::string word : std::span{words + 1, words + count}) {
    if (word.starts_with("-X")) {
      flags.push_back(word);
    } else if (word == "planted") {
      cases = all_cases;
    } else if (std::ranges::count(all_cases, word) != 0) {
      cases.push_back(word);
    } else if (std::ranges::count(all_programs, word) != 0) {
      programs.push_back(word);
    } else if (const Jdk* jdk = find_jdk(std::atoi(word.c_str()))) {
      jdks.push_back(*jdk);
    } else {
      fmt::print(stderr,
                 "accuracy: '{}' is no installed JDK, no -X option, and none of: {}, planted, {}\n",
                 word, fmt::join(all_programs, ", "), fmt::join(all_cases, ", "));
      return 2;
    }
  }
  if (jdks.empty()) jdks = installed_jdks();
  if (cases.empty() && programs.empty()) {
    cases = all_cases;
    programs = all_programs;
  }
  bool all_met = cases.empty() || print_planted_table(jdks, cases, flags);
  all_met &= programs.empty() || print_programs_table(jdks, programs, flags);
  return all_met ? 0 : 1;
} catch (const std::exception& failure) {
  fmt::print(stderr, "accuracy: {}\n", failure.what());
  return 1;
}
