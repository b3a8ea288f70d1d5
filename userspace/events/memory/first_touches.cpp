#include "userspace/events/memory/first_touches.h"

#include "userspace/profile/memory_owners.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kRegion = 1 << RSS_REGION_SHIFT;

struct PlacedStack {
  AddressRange range;
  const StagedSample* stack;
};

// Empty if it is not resident.
std::string_view owner_at(const Ledger& ledger, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(
      ledger.ranges, address, {}, [](const Ledger::OwnedRange& each) { return each.range.end; });
  return found != ledger.ranges.end() && found->range.contains(address) ? found->owner : "";
}

// Null if none is within `reach`.
const StagedSample* nearest(const std::vector<PlacedStack>& stacks, std::uint64_t address,
                            std::uint64_t reach) {
  const auto after = std::ranges::upper_bound(
      stacks, address, {}, [](const PlacedStack& each) { return each.range.begin; });
  const std::uint64_t ahead = after == stacks.end() ? UINT64_MAX : after->range.begin - address;
  const std::uint64_t behind =
      after == stacks.begin() ? UINT64_MAX : AddressRange{after[-1].range.end, address + 1}.size();
  if (std::min(ahead, behind) > reach) return nullptr;
  return ahead < behind ? after->stack : after[-1].stack;
}

}  // namespace

FirstTouches::FirstTouches(const std::vector<AddressRange>& old) {
  for (const AddressRange& run : old) old_.emplace_hint(old_.end(), run.end, run.begin);
}

std::vector<AddressRange> FirstTouches::take_old(AddressRange range) {
  std::vector<AddressRange> taken;
  for (auto run = old_.upper_bound(range.begin); run != old_.end() && run->second < range.end;) {
    const auto [end, begin] = *run;
    taken.push_back({std::max(begin, range.begin), std::min(end, range.end)});
    run = old_.erase(run);
    if (begin < range.begin) old_.emplace(range.begin, begin);
    if (end > range.end) old_.emplace(end, range.end);
  }
  return taken;
}

void FirstTouches::free(AddressRange range) {
  if (range.size() == 0) return;
  take_old(range);
  touches_.erase(touches_.lower_bound(range.begin), touches_.lower_bound(range.end));
}

void FirstTouches::add(rss_kind kind, AddressRange range, Stack stack) {
  const std::uint64_t unit = kind == RSS_REGION ? kRegion : page_size();
  const std::uint64_t from = range.begin / unit * unit,
                      to = kind == RSS_POPULATED ? range.end : from + unit;
  for (auto earlier = touches_.lower_bound(from); earlier != touches_.end() && earlier->first < to;)
    earlier = kind != RSS_REGION || earlier->second.kind == kind ? touches_.erase(earlier)
                                                                 : std::next(earlier);
  touches_.insert({range.begin, {kind, range.size(), std::move(stack)}});
}

void FirstTouches::move(AddressRange from, std::uint64_t to) {
  std::map<std::uint64_t, Touch> moved;
  for (auto touch = touches_.lower_bound(from.begin);
       touch != touches_.end() && touch->first < from.end; touch = touches_.erase(touch))
    moved.emplace(touch->first - from.begin + to, std::move(touch->second));
  const std::vector<AddressRange> old = take_old(from);
  free({to, to + from.size()});
  for (const AddressRange& run : old)
    old_.emplace(run.end - from.begin + to, run.begin - from.begin + to);
  touches_.merge(moved);
}

void FirstTouches::forget_freed(const Ledger& ledger) {
  std::erase_if(touches_, [&](const auto& entry) {
    return entry.second.stack->time < ledger.time && owner_at(ledger, entry.first).empty();
  });
}

FirstTouches::Shares FirstTouches::share_out(const Ledger& ledger) const {
  constexpr std::uint64_t kStep = 32 << 10;
  // A picked page says more than the first of a region, which may have been freed since.
  std::map<std::string_view, std::vector<PlacedStack>> picked, firsts;
  std::vector<PlacedStack> starters;
  const std::span<const AddressRange> stacks{ledger.stacks};
  for (const auto& [address, touch] : touches_) {
    if (touch.kind != RSS_THREAD_START) {
      (touch.kind == RSS_REGION ? firsts : picked)[owner_at(ledger, address)].push_back(
          {{address, address + touch.size}, touch.stack.get()});
    } else if (const auto stack = first_after(stacks, address);
               stack != stacks.end() && stack->contains(address)) {
      starters.push_back({*stack, touch.stack.get()});
    }
  }
  Shares shares;
  for (const auto& [range, name] : ledger.ranges) {
    for (std::uint64_t at = range.begin, end = 0; at < range.end; at = end) {
      const auto old = old_.upper_bound(at);
      const bool is_old = old != old_.end() && old->second <= at;
      end = is_old
                ? old->first
                : std::min({range.end, at + kStep, old != old_.end() ? old->second : UINT64_MAX});
      if (is_old) continue;
      const StagedSample* stack = name == owner::kStacks ? nearest(starters, at, 0) : nullptr;
      if (stack == nullptr) stack = nearest(picked[name], at, kRegion / 2);
      if (stack == nullptr) stack = nearest(firsts[name], at, kRegion);
      shares[{stack, name}] += end - at;
    }
  }
  return shares;
}

}  // namespace jvmbpf
