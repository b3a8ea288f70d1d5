#include "userspace/query/selection.h"

#include "base/usage_error.h"
#include "userspace/profile/holder_path.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/cut.h"
#include "userspace/query/imported_keys.h"
#include "userspace/query/readings.h"
#include "userspace/query/sample_filter.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {
namespace {

Result<EventId> find_event(const Profile& profile, const std::string& name) {
  if (profile.events.empty()) return EventId{};  // Cut before its first chunk.
  std::string recorded;
  for (std::size_t id = 0; id < profile.events.size(); ++id) {
    if (name.empty() || profile.events[id].name == name) return static_cast<EventId>(id);
    recorded += (id == 0 ? "" : ", ") + profile.events[id].name;
  }
  return Error{"the event '" + name + "' was not recorded"}.with_hint("this input has " + recorded);
}

// `process` is the default of --by, so it passes, and adds no frame.
Result<void> check_keys_are_known(const Profile& profile, const View& view) {
  if (!profile.is_folded()) return {};
  const auto unknown = [](const std::string& option, const GroupKey& key) {
    const std::string& name = key.name();
    return usage_error(option + " " + name + ": folded stacks don't say which " + name + " it was")
        .with_hint("they hold only frames, which --include and --exclude select");
  };
  for (const GroupKey& key : view.by) {
    if (key != GroupKey::kProcess) return unknown("--by", key);
  }
  if (!view.where.empty()) return unknown("--where", view.where.front().key);
  return {};
}

TimeRange open_range_of(const Selection& selection) {
  return with_open_ends({selection.from, selection.to}, {0, selection.profile.duration});
}

// The item itself, or its part in the range, which is kept in `parts`, or null.
template <typename Item>
const Item* part_within(const Item& item, TimeRange range, std::deque<Item>& parts) {
  if (lies_within(item, range)) return &item;
  auto part = cut_to(item, range);
  return part ? &parts.emplace_back(std::move(*part)) : nullptr;
}

std::shared_ptr<const Timeline> timeline_within(const Profile& profile, TimeRange range) {
  auto timeline = std::make_shared<Timeline>();
  for (const Span& span : profile.spans) {
    if (const Span* part = part_within(span, range, timeline->cut_spans))
      timeline->spans.push_back(part);
  }
  timeline->gauges = cut_gauges(profile.gauges, profile.spans, range);
  return timeline;
}

void set_event(Selection& selection, EventId event) {
  selection.event_id = event;
  selection.unit = selection.view.count ? "count" : selection.event().unit;
}

// With no filter, all of the event's.
void add_samples(Selection& selection, SampleFilter* filter) {
  const TimeRange range = open_range_of(selection);
  const Profile& profile = selection.profile;
  const bool reshapes = !selection.is_as_recorded && !profile.reshaped.empty();
  for (const Sample& sample :
       selection.is_as_recorded ? profile.unsplit_samples() : profile.samples) {
    if (sample.event != selection.event_id || (filter != nullptr && !filter->keeps(sample)))
      continue;
    const Sample* part = part_within(sample, range, *selection.cut_samples);
    if (part == nullptr) continue;
    if (reshapes && profile.reshaped[raw(part->stack)] != part->stack) {
      Sample& copy = selection.cut_samples->emplace_back(*part);
      copy.stack = profile.reshaped[raw(copy.stack)];
      part = &copy;
    }
    selection.add(part);
  }
}

}  // namespace

const Event& Selection::event() const {
  static const Event none{"samples", "count", 1};
  return profile.events.empty() ? none : profile.events[raw(event_id)];
}

Selection Selection::emptied() const {
  return {profile, view,     event_id, {},          from,          to, duration, unit,
          0,       timeline, filter,   cut_samples, is_as_recorded};
}

Selection Selection::of_event(EventId event) const {
  if (event == event_id) return *this;
  Selection other = emptied();
  set_event(other, event);
  add_samples(other, filter.get());
  return other;
}

Selection Selection::unfiltered() const {
  Selection all = emptied();
  add_samples(all, nullptr);
  return all;
}

Selection Selection::as_recorded() const {
  if (profile.whole_waits.empty() && profile.reshaped.empty()) return *this;
  Selection whole = emptied();
  whole.is_as_recorded = true;
  add_samples(whole, filter.get());
  return whole;
}

Selection Selection::weighed() const {
  Selection by_weight = emptied();
  by_weight.view.count = false;
  set_event(by_weight, event_id);
  for (const Sample* sample : samples) by_weight.add(sample);
  return by_weight;
}

std::string event_to_show(const Profile& profile, const View& view) {
  if (!view.event.empty() || profile.events.empty()) return view.event;
  const auto name_of_first = [&](std::initializer_list<Quantity> quantities) {
    for (const Quantity quantity : quantities) {
      if (const auto event = profile.event_of(quantity)) return profile.events[raw(*event)].name;
    }
    return profile.events.front().name;
  };
  using enum Quantity;
  if (view.follow) return name_of_first({kWallTime, kOffCpuTime, kLockWaitTime});
  if (view.splits_waits() && has_heap_holders(profile)) return name_of_first({kLiveHeap});
  if (view.splits_waits()) return name_of_first({kLockWaitTime, kWallTime, kOffCpuTime});
  if (view.during.empty()) return profile.events.front().name;
  const auto other = std::ranges::find_if(profile.events, [](const Event& each) {
    return each.quantity != kCallTime && each.quantity != kRequestTime;
  });
  return profile.event_of(kWallTime) || other == profile.events.end() ? name_of_first({kWallTime})
                                                                      : other->name;
}

Result<Selection> select_samples(const Profile& profile, const View& view) {
  if (profile.imported) TRY(check_import_tells(*profile.imported, view));
  TRY_VALUE(range,
            parse_time_range(view.from, view.to, profile.info.start_unix_time, profile.duration));
  TRY(check_keys_are_known(profile, view));
  TRY_VALUE(filter, SampleFilter::of(profile, view));
  Selection selection{.profile = profile,
                      .view = view,
                      .from = range.from,
                      .to = range.to,
                      .duration = recorded_within(profile, range),
                      .filter = filter,
                      .cut_samples = std::make_shared<std::deque<Sample>>()};
  selection.timeline = timeline_within(profile, open_range_of(selection));
  TRY_VALUE(event, find_event(profile, event_to_show(profile, view)));
  set_event(selection, event);
  add_samples(selection, filter.get());
  return selection;
}

std::vector<Selection> asked_events(const Selection& selection) {
  std::vector<Selection> events;
  for (std::size_t id = 0; id < selection.profile.events.size(); ++id) {
    if (!selection.view.event.empty() && id != raw(selection.event_id)) continue;
    events.push_back(selection.of_event(static_cast<EventId>(id)));
  }
  return events;
}

std::vector<bool> selected_processes(const Selection& selection) {
  std::vector<bool> selected;
  selected.reserve(selection.profile.processes.size());
  for (const Process& process : selection.profile.processes) {
    selected.push_back(!selection.filter->narrows_processes() && selection.filter->keeps(process));
  }
  for (const Sample* sample : selection.samples)
    selected[raw(selection.profile.process_of(*sample))] = true;
  return selected;
}

std::uint64_t folded_tick(const Selection& selection) {
  const Event& event = selection.event();
  const bool counts_ticks = !selection.view.count && event.quantity == Quantity::kCpuTime;
  return counts_ticks && event.period != 0 ? event.period : 1;
}

}  // namespace jvmbpf
