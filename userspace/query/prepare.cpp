#include "userspace/query/prepare.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/usage_error.h"
#include "userspace/profile/holder_path.h"
#include "userspace/query/critical_path.h"
#include "userspace/query/cut.h"
#include "userspace/query/entries.h"
#include "userspace/query/label_sets.h"
#include "userspace/query/reshape.h"
#include "userspace/query/stack_adder.h"
#include "userspace/query/time_range.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

// Makes parts of a sample, whose weights and counts add up to its own. Over many samples, the
// count falls to each kind of part in proportion to its weight.
class SampleSplitter {
 public:
  SampleSplitter(const Sample& whole, std::size_t number)
      : rest_(whole),
        weight_after_count_(std::fmod(static_cast<double>(number + 1) * std::numbers::phi, 1) *
                            static_cast<double>(whole.weight)) {}

  Sample take(double weight, bool is_last) {
    Sample part = rest_;
    owed_ += weight;
    if (!is_last && owed_ < static_cast<double>(rest_.weight))
      part.weight = static_cast<std::uint64_t>(std::max(owed_, 0.0));
    owed_ -= static_cast<double>(part.weight);
    rest_.weight -= part.weight;
    if (!is_last && static_cast<double>(rest_.weight) > weight_after_count_) part.count = 0;
    rest_.count -= part.count;
    return part;
  }

 private:
  Sample rest_;
  double weight_after_count_;
  double owed_ = 0;
};

void label_holder(Sample& sample, const Waker& waker, const Profile& profile, LabelSets& sets) {
  if (waker.kind == WakerKind::kLockHolder && waker.thread)
    sets.add(sample, kLabelHolder, profile.threads[raw(*waker.thread)].name);
}

std::vector<Sample> split_by_holder(std::span<const Sample> waits, Profile& profile) {
  LabelSets sets{profile};
  // Findings go by these.
  for (Sample& wait : profile.whole_waits) {
    const std::vector<WaitPart> parts = parts_of_wait(profile, wait);
    if (!parts.empty())
      label_holder(wait, *std::ranges::max(parts, {}, &WaitPart::share).waker, profile, sets);
  }
  std::vector<Sample> pieces;
  std::vector<Waker> wakers;
  for (const Sample& wait : waits) {
    const std::vector<WaitPart> parts = parts_of_wait(profile, wait);
    if (parts.empty()) pieces.push_back(wait);
    SampleSplitter splitter{wait, static_cast<std::size_t>(&wait - waits.data())};
    for (const WaitPart& part : parts) {
      Sample& piece = pieces.emplace_back(
          splitter.take(part.share * static_cast<double>(wait.weight), &part == &parts.back()));
      piece.wakers = static_cast<WakersId>(profile.wakers.size() + wakers.size());
      wakers.emplace_back(*part.waker).is_last = true;
      label_holder(piece, *part.waker, profile, sets);
    }
  }
  profile.wakers.insert(profile.wakers.end(), wakers.begin(), wakers.end());
  return pieces;
}

std::vector<Sample> followed(std::span<const Sample> waits, Profile& profile) {
  const std::vector<FollowedStack> stacks = follow_waits(waits, profile);
  std::vector<Sample> pieces;
  auto next = stacks.begin();
  for (std::uint32_t i = 0; i < waits.size(); ++i) {
    const auto has_more = [&] { return next != stacks.end() && next->wait == i; };
    if (!has_more()) pieces.push_back(waits[i]);
    for (SampleSplitter splitter{waits[i], i}; has_more();) {
      const StackId stack = next->stack;
      double weight = 0;
      for (; has_more() && next->stack == stack; ++next) weight += next->weight;
      Sample piece = splitter.take(weight, !has_more());
      piece.stack = stack;
      if (piece.weight != 0 || piece.count != 0) pieces.push_back(piece);
    }
  }
  return pieces;
}

// The root is the key's own frame.
void put_holder_paths_in_front(Profile& profile) {
  StackAdder stacks{profile};
  for (Sample& sample : profile.samples) {
    const Labels& labels = profile.labels[raw(sample.labels)];
    const auto path = labels.find(kLabelHolderPath);
    if (path == labels.end()) continue;
    constexpr int kMostFrames = 16;
    StackId front = kEmptyStack;
    for (const auto name : absl::StrSplit(
             path->second, absl::MaxSplits(kHolderPathSeparator, kMostFrames), absl::SkipEmpty()))
      front = stacks.labelled(front, {name.data(), name.size()});
    sample.stack = stacks.joined(front, sample.stack);
  }
}

Result<void> split_waits(Profile& profile, const View& view) {
  using enum Quantity;
  if (!profile.event_of(kWallTime) && !profile.event_of(kOffCpuTime) &&
      !profile.event_of(kLockWaitTime)) {
    const auto live = profile.event_of(kLiveHeap);
    const bool nothing_lives =
        live && std::ranges::count(profile.samples, *live, &Sample::event) == 0;
    if (!view.follow && (has_heap_holders(profile) || nothing_lives)) return {};
    return usage_error(std::string{view.follow ? "--follow" : "the key holder"} +
                       " needs waits, and this input has none")
        .with_hint(view.follow ? "record with -e wall, or -e lock"
                               : "record with -e wall, -e lock, or -e live,holders");
  }
  TRY_VALUE(asked,
            parse_time_range(view.from, view.to, profile.info.start_unix_time, profile.duration));
  const TimeRange range = with_open_ends(asked, {0, profile.duration});
  profile.whole_waits = std::exchange(profile.samples, {});
  std::vector<Sample> waits;
  for (const Sample& sample : profile.whole_waits) {
    const auto part = sample.wakers != WakersId{} ? cut_to(sample, range) : std::nullopt;
    (part ? waits : profile.samples).push_back(part.value_or(sample));
  }
  if (view.uses(GroupKey::kHolder)) waits = split_by_holder(waits, profile);
  if (view.follow) waits = followed(waits, profile);
  profile.samples.insert(profile.samples.end(), waits.begin(), waits.end());
  return {};
}

}  // namespace

Result<void> prepare_for_view(Profile& profile, const View& view) {
  if (view.uses(GroupKey::kEntry)) label_entries(profile, OwnCode{profile, view.mine});
  if (std::ranges::count(view.by, GroupKey{GroupKey::kHolder}) != 0)
    put_holder_paths_in_front(profile);
  if (view.splits_waits()) TRY(split_waits(profile, view));
  return reshape_stacks(profile, view);
}

}  // namespace jvmbpf
