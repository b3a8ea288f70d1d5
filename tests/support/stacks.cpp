#include "tests/support/stacks.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <limits>
#include <ostream>
#include <set>

namespace jvmbpf::test {

bool matches(std::string_view pattern, std::string_view frame) {
  const auto star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == frame;
  if (!frame.starts_with(pattern.substr(0, star))) return false;
  if (star + 1 == pattern.size()) return true;
  for (auto rest = star; rest <= frame.size(); ++rest) {
    if (matches(pattern.substr(star + 1), frame.substr(rest))) return true;
  }
  return false;
}

bool FoldedStack::has_chain(const Patterns& patterns) const {
  return std::search(frames.begin(), frames.end(), patterns.begin(), patterns.end(),
                     [](const auto& frame, const auto& pattern) {
                       return matches(pattern, frame);
                     }) != frames.end();
}

bool FoldedStack::has_in_order(const Patterns& patterns) const {
  auto next = patterns.begin();
  for (const auto& frame : frames) {
    if (next != patterns.end() && matches(*next, frame)) ++next;
  }
  return next == patterns.end();
}

Stacks Stacks::parse(std::string_view folded) {
  Stacks parsed;
  const std::vector<std::string> lines =
      absl::StrSplit(std::string{folded}, '\n', absl::SkipEmpty());
  for (const auto& line : lines) {
    const auto space = line.rfind(' ');
    parsed.stacks_.push_back(
        {absl::StrSplit(line.substr(0, space), ';'), std::stoll(line.substr(space + 1))});
  }
  return parsed;
}

std::int64_t Stacks::total() const {
  std::int64_t sum = 0;
  for (const auto& stack : stacks_) sum += stack.count;
  return sum;
}

Stacks Stacks::where(const std::function<bool(const FoldedStack&)>& keep) const {
  Stacks kept;
  std::copy_if(stacks_.begin(), stacks_.end(), std::back_inserter(kept.stacks_), keep);
  return kept;
}

Stacks Stacks::rooted_at(const std::string& pattern) const {
  return where([&](const FoldedStack& stack) { return matches(pattern, stack.frames.front()); });
}

Stacks Stacks::with(const std::string& pattern) const { return with_chain({pattern}); }

Stacks Stacks::with_leaf(const std::string& pattern) const {
  return where([&](const FoldedStack& stack) { return matches(pattern, stack.frames.back()); });
}

Stacks Stacks::with_chain(const Patterns& patterns) const {
  return where([&](const FoldedStack& stack) { return stack.has_chain(patterns); });
}

Stacks Stacks::with_in_order(const Patterns& patterns) const {
  return where([&](const FoldedStack& stack) { return stack.has_in_order(patterns); });
}

Stacks Stacks::complete() const { return where(&FoldedStack::complete); }

Stacks Stacks::minus(const Stacks& part) const {
  std::set<std::vector<std::string>> taken;
  for (const auto& stack : part.stacks_) taken.insert(stack.frames);
  return where([&](const FoldedStack& stack) { return !taken.contains(stack.frames); });
}

Stacks& Stacks::operator+=(const Stacks& more) {
  stacks_.insert(stacks_.end(), more.stacks_.begin(), more.stacks_.end());
  return *this;
}

std::ostream& operator<<(std::ostream& stream, const Stacks& stacks) {
  constexpr std::size_t kShownStacks = 6;
  constexpr std::size_t kShownAtEachEnd = 16;
  auto heaviest = stacks.all();
  std::sort(heaviest.begin(), heaviest.end(),
            [](const auto& a, const auto& b) { return a.count > b.count; });
  heaviest.resize(std::min(heaviest.size(), kShownStacks));
  stream << stacks.total() << " samples in " << stacks.all().size() << " stacks";
  for (const auto& [frames, count] : heaviest) {
    stream << "\n  " << count << ' ';
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (i < kShownAtEachEnd || i + kShownAtEachEnd >= frames.size()) {
        stream << (i > 0 ? ";" : "") << frames[i];
      } else if (i == kShownAtEachEnd) {
        stream << ";(" << frames.size() - 2 * kShownAtEachEnd << " more)";
      }
    }
  }
  return stream;
}

double percent(const Stacks& part, const Stacks& whole) {
  if (whole.total() == 0) return std::numeric_limits<double>::quiet_NaN();
  return 100.0 * static_cast<double>(part.total()) / static_cast<double>(whole.total());
}

}  // namespace jvmbpf::test
