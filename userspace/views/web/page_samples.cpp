#include "userspace/views/web/page_samples.h"

#include <algorithm>
#include <future>
#include <limits>
#include <map>
#include <optional>
#include <protozero/varint.hpp>
#include <tuple>

#include "base/text.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

// Flag in samples.ts.
constexpr unsigned kRowCut = 1, kRowInCollection = 2, kRowIdle = 4, kRowDelegated = 8,
                   kRowInKernel = 16;

// By row: whether `--no-idle` would drop it.
std::vector<bool> idle_rows(const Selection& selection) {
  std::vector<bool> idle(selection.samples.size());
  const auto is_running = [](const Sample* each) { return each->state == ThreadState::kRunning; };
  if (selection.view.no_idle || std::ranges::all_of(selection.samples, is_running)) return idle;
  View view = selection.view;
  view.event = selection.event().name;
  view.no_idle = true;
  const auto busy = select_samples(selection.profile, view);
  if (!busy) return idle;
  const auto key = [](const Sample* each) {
    return std::tie(each->time, each->duration, each->weight, each->thread, each->stack,
                    each->state);
  };
  auto next = busy->samples.begin();
  for (std::size_t row = 0; row < idle.size(); ++row) {
    idle[row] = next == busy->samples.end() || key(*next) != key(selection.samples[row]);
    if (!idle[row]) ++next;
  }
  return idle;
}

// By row, those that go by the stack as it was recorded.
std::vector<std::uint8_t> flags_of_rows(const Selection& selection) {
  const Profile& profile = selection.profile;
  std::optional<Selection> recorded;
  if (!profile.reshaped.empty()) recorded.emplace(selection.as_recorded());
  // Followed waits have more rows, and use no CPU.
  const bool has_same_rows = recorded && recorded->samples.size() == selection.samples.size();
  const std::vector<std::uint8_t> collecting = collecting_stacks(profile);
  std::vector<bool> is_kernel(profile.frames.size());
  for (std::uint32_t id = 0; id < is_kernel.size(); ++id)
    is_kernel[id] = profile.frames[FrameId{id}].kind == FrameKind::kKernel;
  const std::vector<bool> idle = idle_rows(selection);
  std::vector<std::uint8_t> flags;
  flags.reserve(idle.size());
  for (const Sample* sample : has_same_rows ? recorded->samples : selection.samples) {
    const auto stack = raw(sample->stack);
    const bool in_kernel = stack != 0 && is_kernel[raw(profile.stacks[stack].frame)];
    flags.push_back((sample->cut != 0 ? kRowCut : 0) | (idle[flags.size()] ? kRowIdle : 0) |
                    (collecting[stack] != 0 ? kRowInCollection : 0) |
                    (in_kernel ? kRowInKernel : 0));
  }
  return flags;
}

}  // namespace

PageSamples::PageSamples(const Profile& profile) {
  routes("");
  std::map<ProcessId, ThreadId> first_unnamed;
  for (std::uint32_t id = 0; id < profile.threads.size(); ++id) {
    const Thread& thread = profile.threads[id];
    const bool is_pooled = thread.virtual_id != 0 && thread.name == kUnnamedVirtualThread;
    lanes_.push_back(is_pooled
                         ? first_unnamed.try_emplace(thread.process, ThreadId{id}).first->second
                         : ThreadId{id});
  }
}

void PageSamples::add(const Selection& selection, SamplePlacer& placer, std::uint32_t series) {
  // These two share nothing.
  auto placed = std::async([&] {
    for (const Sample* sample : selection.samples) nodes_.push_back(placer.place(*sample));
  });
  add_tracks(selection, series);
  placed.get();
}

std::vector<std::vector<std::uint32_t>> PageSamples::rows_by_lane(
    const Selection& selection) const {
  std::vector<std::vector<std::uint32_t>> rows(lanes_.size());
  std::vector<Nanos> latest(lanes_.size(), std::numeric_limits<Nanos>::min());
  std::vector<bool> is_unsorted(lanes_.size());
  for (std::uint32_t row = 0; row < selection.samples.size(); ++row) {
    const Sample& sample = *selection.samples[row];
    const auto lane = raw(lane_of(sample.thread));
    rows[lane].push_back(row);
    if (std::exchange(latest[lane], sample.time) > sample.time) is_unsorted[lane] = true;
  }
  const auto time_of = [&](std::uint32_t row) { return selection.samples[row]->time; };
  for (std::size_t lane = 0; lane < rows.size(); ++lane) {
    if (is_unsorted[lane]) std::ranges::stable_sort(rows[lane], {}, time_of);
  }
  return rows;
}

void PageSamples::add_tracks(const Selection& selection, std::uint32_t series) {
  const Profile& profile = selection.profile;
  const std::vector<std::uint8_t> flags = flags_of_rows(selection);
  const auto first = static_cast<std::uint32_t>(order_.size());
  std::vector<const Sample*> samples;
  for (const std::vector<std::uint32_t>& rows : rows_by_lane(selection)) {
    if (rows.empty()) continue;
    samples.clear();
    for (const std::uint32_t row : rows) samples.push_back(selection.samples[row]);
    const ThreadId thread = lane_of(samples.front()->thread);
    processes(profile.threads[raw(thread)].process);
    series_.add(series);
    thread_.add(threads(thread));
    length_.add(rows.size());
    Nanos previous = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      // A thread's samples lie far apart.
      __builtin_prefetch(samples[std::min(i + 16, samples.size() - 1)]);
      const Sample& sample = *samples[i];
      order_.push_back(first + rows[i]);
      const Nanos ticks = std::max<Nanos>(sample.time - selection.from, 0) / kPageTick;
      delay_.add(ticks - std::exchange(previous, ticks));
      weight_.add(selection.value(sample));
      state_.add(raw(sample.state));
      const Labels& labels = profile.labels[raw(sample.labels)];
      const auto route = labels.empty() ? labels.end() : labels.find(kLabelRequest);
      route_.add(route == labels.end() ? 0 : routes(printable(route->second)));
      const bool is_delegated = route != labels.end() && labels.contains(kLabelDelegated);
      flags_.add(flags[rows[i]] | (is_delegated ? kRowDelegated : 0));
      // An interval is cut at a range's ends, so it needs its true start.
      const Nanos offset = sample.time - selection.from - ticks * kPageTick;
      offset_.add(sample.duration > 0 ? protozero::encode_zigzag64(offset / kMicrosecond) : 0);
      duration_.add((sample.duration + kMicrosecond - 1) / kMicrosecond);
      count_.add(sample.count);
    }
  }
}

void PageSamples::append_to(std::string& columns, const PageNumbers& numbers) {
  Column node;
  for (std::uint32_t& each : nodes_) each = numbers.nodes[each];
  for (const std::uint32_t row : order_) node.add(nodes_[row]);
  for (Column* column : {&series_, &thread_, &length_, &delay_, &node, &weight_, &state_, &flags_,
                         &route_, &offset_, &duration_, &count_}) {
    std::exchange(*column, {}).append_to(columns);  // Each is freed as soon as it is copied.
  }
}

}  // namespace jvmbpf
