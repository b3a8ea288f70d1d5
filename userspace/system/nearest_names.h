#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace jvmbpf {

// Keeps the few names that are most like one that was not found.
class NearestNames {
 public:
  explicit NearestNames(std::string_view wanted);

  void offer(std::string_view name);

  // Whether one is only a slip of the fingers away.
  [[nodiscard]] bool suggests_misspelling() const;
  // "did you mean a, b or c? " or nothing, to go before the rest of a hint.
  [[nodiscard]] std::string question() const;

 private:
  std::string wanted_;                                  // In lower case.
  std::set<std::pair<std::size_t, std::string>> best_;  // By distance.
};

}  // namespace jvmbpf
