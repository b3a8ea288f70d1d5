#include "userspace/ledger/claims.h"

namespace jvmbpf {

void Claims::add(std::string_view owner, AddressRange range, const std::string& part) {
  ledger_.owners[owner] += range.size();
  if (wanted_.parts && !part.empty()) ledger_.parts[owner][part] += range.size();
  if (wanted_.ranges) ledger_.ranges.push_back({range, owner});
}

void Claims::give(std::string_view owner, std::vector<Claim> claims) {
  std::erase_if(claims, [](const Claim& each) { return each.range.size() == 0; });
  std::ranges::sort(claims, {}, [](const Claim& each) { return each.range.begin; });
  auto claim = claims.begin();
  for (AddressRange run : std::exchange(left_, {})) {
    while (run.size() != 0 && claim != claims.end() && claim->range.begin < run.end) {
      const AddressRange taken{std::max(run.begin, claim->range.begin),
                               std::min(run.end, claim->range.end)};
      if (taken.size() != 0) {
        if (taken.begin > run.begin) left_.push_back({run.begin, taken.begin});
        add(owner, taken, claim->part);
        run.begin = taken.end;
      }
      if (claim->range.end <= run.end) ++claim;
    }
    if (run.size() != 0) left_.push_back(run);
  }
}

void Claims::give(std::string_view owner, std::span<const AddressRange> ranges) {
  std::vector<Claim> claims;
  for (const AddressRange& range : ranges) claims.push_back({range});
  give(owner, std::move(claims));
}

std::uint64_t Claims::drop(std::span<const AddressRange> ranges) {
  Ledger nobody;
  Claims others{std::move(left_), {}, nobody};
  others.give("", ranges);
  left_ = std::move(others.left_);
  return nobody.of("");
}

}  // namespace jvmbpf
