#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace jvmbpf::test {

// Each is a whole frame name, in which `*` stands for any text.
using Patterns = std::vector<std::string>;
bool matches(std::string_view pattern, std::string_view frame);

// One line of folded output.
struct FoldedStack {
  std::vector<std::string> frames;  // Root first, with the `--by` frames and `[cut: REASON]`.
  std::int64_t count = 0;

  // The patterns match adjacent frames, callers first.
  [[nodiscard]] bool has_chain(const Patterns& patterns) const;
  // Likewise, but other frames may lie between.
  [[nodiscard]] bool has_in_order(const Patterns& patterns) const;
  [[nodiscard]] bool has(const std::string& pattern) const { return has_chain({pattern}); }
  [[nodiscard]] bool complete() const { return !has("[cut: *"); }
};

// A set of stacks, to be narrowed and compared. Printing one shows its heaviest stacks.
class Stacks {
 public:
  static Stacks parse(std::string_view folded);

  [[nodiscard]] const std::vector<FoldedStack>& all() const { return stacks_; }
  [[nodiscard]] std::int64_t total() const;
  // Where the weights are times.
  [[nodiscard]] double seconds() const { return static_cast<double>(total()) / 1e9; }

  [[nodiscard]] Stacks where(const std::function<bool(const FoldedStack&)>& keep) const;
  [[nodiscard]] Stacks rooted_at(const std::string& pattern) const;
  [[nodiscard]] Stacks with(const std::string& pattern) const;
  [[nodiscard]] Stacks with_leaf(const std::string& pattern) const;
  [[nodiscard]] Stacks with_chain(const Patterns& patterns) const;
  [[nodiscard]] Stacks with_in_order(const Patterns& patterns) const;
  [[nodiscard]] Stacks complete() const;
  // Those that aren't in `part`.
  [[nodiscard]] Stacks minus(const Stacks& part) const;

  Stacks& operator+=(const Stacks& more);

 private:
  std::vector<FoldedStack> stacks_;
};
std::ostream& operator<<(std::ostream& stream, const Stacks& stacks);

// Not a number if `whole` is empty, so that every comparison fails.
double percent(const Stacks& part, const Stacks& whole);

}  // namespace jvmbpf::test

// On failure, shows the stacks that are missing from `part`.
#define EXPECT_SHARE(part, whole, least_percent)                 \
  EXPECT_GE(::jvmbpf::test::percent(part, whole), least_percent) \
      << "of " << (whole).total() << " samples. The others: " << (whole).minus(part)
