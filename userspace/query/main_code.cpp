#include "userspace/query/main_code.h"

#include <algorithm>
#include <map>

namespace jvmbpf {

// Goes from the root towards the leaf, for as long as one callee has most of the weight.
MainCode::Found MainCode::find(const OwnCode& own) const {
  constexpr std::size_t kCallersShown = 2;
  std::vector<std::pair<std::vector<std::string_view>, double>> paths;
  double whole = 0;
  for (const auto& [stack, weight] : weights_) {
    paths.emplace_back(own.path_of(stack), weight);
    whole += weight;
  }
  std::vector<std::string_view> common;
  double reached = whole;
  while (!paths.empty()) {
    std::map<std::string_view, double> callees;
    std::erase_if(paths, [&](const auto& each) { return each.first.size() <= common.size(); });
    for (const auto& [path, weight] : paths) callees[path[common.size()]] += weight;
    const auto heaviest =
        std::ranges::max_element(callees, {}, [](const auto& each) { return each.second; });
    if (heaviest == callees.end() ||
        (!common.empty() && (heaviest->second < reached / 2 || heaviest->second < whole / 3)))
      break;
    std::erase_if(paths,
                  [&](const auto& each) { return each.first[common.size()] != heaviest->first; });
    common.push_back(heaviest->first);
    reached = heaviest->second;
  }
  if (common.empty()) return {};
  Found found{common.back(), std::string{common.back()}, whole > 0 ? reached / whole : 0};
  for (std::size_t i = 1; i <= kCallersShown && i < common.size(); ++i) {
    found.text += (i == 1 ? ", under " : " and ") + std::string{common[common.size() - 1 - i]};
  }
  return found;
}

}  // namespace jvmbpf
