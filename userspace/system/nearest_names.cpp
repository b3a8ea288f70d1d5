#include "userspace/system/nearest_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kNamesSuggested = 5;
constexpr std::size_t kLongestNameCompared = 256;
constexpr std::size_t kLongestSlip = 2;

// Swapping two neighbours is one edit.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1), above(row), two_above(row);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= left.size(); ++i) {
    std::swap(two_above, above);
    std::swap(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= right.size(); ++j) {
      const std::size_t changed = left[i - 1] == right[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + changed});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

NearestNames::NearestNames(std::string_view wanted)
    : wanted_(absl::AsciiStrToLower(std::string{wanted})) {}

void NearestNames::offer(std::string_view name) {
  if (name.size() > kLongestNameCompared) return;
  const std::string lower = absl::AsciiStrToLower(std::string{name});
  const std::size_t limit = std::max(kLongestSlip, wanted_.size() / 3);
  const std::size_t extra =
      std::max(lower.size(), wanted_.size()) - std::min(lower.size(), wanted_.size());
  std::size_t distance = extra <= limit ? edit_distance(wanted_, lower) : limit + 1;
  if (distance > limit) {
    if (lower.find(wanted_) == std::string::npos) return;
    distance = limit + extra;  // Those that contain it come last, the shortest first.
  }
  best_.emplace(distance, name);
  if (best_.size() > kNamesSuggested) best_.erase(std::prev(best_.end()));
}

bool NearestNames::suggests_misspelling() const {
  return !best_.empty() && best_.begin()->first <= (wanted_.size() < 8 ? 1 : kLongestSlip);
}

std::string NearestNames::question() const {
  std::string text;
  std::size_t left = best_.size();
  for (const auto& [distance, name] : best_) {
    text += text.empty() ? "did you mean " : left == 1 ? " or " : ", ";
    text += printable(name);
    --left;
  }
  return text.empty() ? text : text + "? ";
}

}  // namespace jvmbpf
