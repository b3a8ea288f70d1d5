#include "userspace/query/diff_basis.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/units.h"
#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

// Those that the selected processes served in the range, whichever of their stacks are selected.
Result<std::uint64_t> requests_served(const Selection& selection) {
  const Profile& profile = selection.profile;
  const auto http = profile.event_of(Quantity::kRequestTime);
  if (!http) return std::uint64_t{0};
  const Event& event = profile.events[raw(*http)];
  // With `min=` the slow ones are counted, and all are paid for.
  if (!event.sees_only.empty()) return std::uint64_t{0};
  View view;
  view.event = event.name;
  view.from = selection.view.from;
  view.to = selection.view.to;
  view.during = selection.view.during;
  view.slower_than = selection.view.slower_than;
  std::ranges::copy_if(selection.view.where, std::back_inserter(view.where), [](const auto& each) {
    return each.key.is_of_process() || each.key == GroupKey::kRequest ||
           each.key == GroupKey::kTrace;
  });
  view.count = true;
  TRY_VALUE(requests, select_samples(profile, view));
  return requests.total;
}

Result<Diff::Side> describe_side(const Selection& selection) {
  Diff::Side side;
  side.duration = selection.duration;
  side.total = selection.total;
  for (const Sample* sample : selection.samples) side.samples += sample->count;
  TRY_VALUE(requests, requests_served(selection));
  side.requests = requests;
  side.is_whole_run = is_whole_run(selection.profile, {selection.from, selection.to});
  return side;
}

Per best_basis(const Diff::Side& before, const Diff::Side& after) {
  if (before.is_whole_run && after.is_whole_run) return Per::kRun;
  if (before.requests > 0 && after.requests > 0) return Per::kRequest;
  return before.duration > 0 && after.duration > 0 ? Per::kSecond : Per::kRun;
}

Result<void> scale_side(const Selection& selection, Per per, std::string_view which,
                        Diff::Side& side) {
  if (per == Per::kSecond) {
    if (side.duration == 0) {
      return Error{fmt::format("--per second: {} doesn't say how long it lasted", which)}.with_hint(
          "use --per run");
    }
    side.rate_per_value = ratio(selection.unit == "ns" ? 1 : kSecond, side.duration);
  } else if (per == Per::kRequest) {
    if (side.requests == 0) {
      return Error{fmt::format("--per request: {} has no count of requests", which)}.with_hint(
          "record both with -e cpu -e http and no min=, while they serve some");
    }
    side.rate_per_value = ratio(1, side.requests);
  } else if (selection.profile.is_folded()) {
    side.rate_per_value = ratio(1, selection.event().period);
  }
  return {};
}

}  // namespace

std::string_view per_name(Per per) {
  if (per == Per::kRun) return "run";
  return per == Per::kSecond ? "second" : "request";
}

Result<void> set_basis(const Selection& before, const Selection& after, std::optional<Per> per,
                       Diff& diff) {
  TRY_VALUE(was, describe_side(before));
  TRY_VALUE(is, describe_side(after));
  diff.per = per.value_or(best_basis(was, is));
  TRY(scale_side(before, diff.per, "BEFORE", was));
  TRY(scale_side(after, diff.per, "AFTER", is));
  diff.before = std::move(was);
  diff.after = std::move(is);
  diff.rate_unit = diff.unit;
  if (diff.per == Per::kRequest) diff.rate_unit += "/request";
  if (diff.per == Per::kSecond) {
    diff.rate_unit = diff.unit == "ns" ? busy_unit(before.event()) : diff.unit + "/s";
  }
  return {};
}

}  // namespace jvmbpf
