#pragma once

// The start of every report: what a View keeps of a Profile.

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/query/view.h"

namespace jvmbpf {

class SampleFilter;

// The spans and gauges of a time range, cut at its ends.
struct Timeline {
  std::vector<const Span*> spans;
  std::vector<Gauge> gauges;
  std::deque<Span> cut_spans;  // `spans` points here for those that crossed an end.
};

// One event's samples, cut at the ends of the time range. It borrows them from the Profile.
struct Selection {
  const Profile& profile;
  View view;
  EventId event_id{};
  std::vector<const Sample*> samples{};  // In the profile's order.
  Nanos from = 0;                        // The time range, within the recording.
  Nanos to = 0;
  Nanos duration = 0;       // How much of the range was recorded: merged files can leave gaps.
  std::string unit{};       // Of value(): the event's, or "count".
  std::uint64_t total = 0;  // The sum of value().
  // Selections that are made from one another share these.
  std::shared_ptr<const Timeline> timeline{};
  std::shared_ptr<SampleFilter> filter{};
  std::shared_ptr<std::deque<Sample>> cut_samples{};  // As Timeline::cut_spans.
  bool is_as_recorded = false;

  // A recording that is cut before its first chunk has none, and gets a made-up one.
  [[nodiscard]] const Event& event() const;
  [[nodiscard]] std::uint64_t value(const Sample& sample) const {
    return view.count ? sample.count : sample.weight;
  }
  void add(const Sample* sample) {
    samples.push_back(sample);
    total += value(*sample);
  }

  // Each is the same selection but for one thing.
  [[nodiscard]] Selection emptied() const;
  [[nodiscard]] Selection of_event(EventId event) const;
  [[nodiscard]] Selection unfiltered() const;
  [[nodiscard]] Selection weighed() const;  // Without `--count`.
  // With whole waits and whole stacks, whatever `--follow`, `--hide` and their like say.
  [[nodiscard]] Selection as_recorded() const;
  template <typename Predicate>
  [[nodiscard]] Selection where(const Predicate& keeps) const {
    Selection kept = emptied();
    for (const Sample* sample : samples) {
      if (keeps(*sample)) kept.add(sample);
    }
    return kept;
  }
};

// The one that `-e` names, or else the one that the view's other options say most about.
std::string event_to_show(const Profile& profile, const View& view);

// Fails on an event that was not recorded, or a bad pattern or time. Keeping nothing is no failure.
Result<Selection> select_samples(const Profile& profile, const View& view);

// For a format that holds several events: the one that `-e` names, or else each.
std::vector<Selection> asked_events(const Selection& selection);

// By ProcessId: whether its spans and gauges belong to the selection. It needs no sample for that,
// unless the view chooses among threads or stacks.
std::vector<bool> selected_processes(const Selection& selection);

// How much of the selection's unit a folded count stands for: a tick for `cpu`, and otherwise 1.
std::uint64_t folded_tick(const Selection& selection);
// What an event's nanoseconds come to when they are divided by the time that passed.
inline std::string busy_unit(const Event& event) {
  if (event.quantity == Quantity::kRequestTime) return "requests at once";
  return event.quantity == Quantity::kCpuTime ? "cores" : "threads";
}

}  // namespace jvmbpf
