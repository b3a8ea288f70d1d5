#include "userspace/formats/import/import_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/units.h"
#include "userspace/formats/import/spelling.h"
#include "userspace/formats/recording/format_1.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kMostImportedTotal = std::uint64_t{1} << 62;
constexpr std::size_t kHeldByAnEntry = 64;  // Of a table, with its index.

// Several inputs tell only what each of them does.
Import what_both_tell(const Import& one, const Import& other) {
  return {one.format == other.format ? one.format : "other profilers' files",
          one.has_times && other.has_times,
          one.has_pids && other.has_pids,
          one.has_threads && other.has_threads,
          one.has_cpus && other.has_cpus,
          one.has_states && other.has_states,
          one.marks_every_cut && other.marks_every_cut};
}

}  // namespace

Event event_like_ours(const std::string& name, const std::string& unit) {
  Event event = recording::upgrade_format_1_event({name, unit});
  if (name == "http") event = {name, unit, 0, Quantity::kRequestTime, Timing::kInterval};
  if (name == "rss")
    event = {name, unit, 0, Quantity::kResidentMemory, Timing::kSnapshot, LeafKind::kOwner};
  const bool is_time = event.timing == Timing::kInterval || event.quantity == Quantity::kCpuTime;
  const char* ours = is_time ? "ns" : event.quantity == Quantity::kExceptions ? "count" : "bytes";
  return unit == ours ? event : Event{.name = name, .unit = unit, .leaf = event.leaf};
}

ImportBuilder::ImportBuilder(Profile& profile, std::string_view file_name, std::size_t memory_limit)
    : profile_(profile),
      file_name_(to_valid_utf8(file_name)),
      memory_limit_(memory_limit),
      first_sample_(profile.samples.size()),
      first_span_(profile.spans.size()),
      first_stack_(profile.stacks.size()) {}

void ImportBuilder::check_room_for(std::size_t bytes) const {
  if (held_ + bytes <= memory_limit_) return;
  throw ImportRefused{
      Error{fmt::format("it needs more than {} of memory", format_size(memory_limit_))}.with_hint(
          "read it on a machine with more, or check where it came from")};
}

void ImportBuilder::hold(std::size_t bytes) {
  constexpr std::size_t kAlwaysAllowed = std::size_t{32} << 20, kMostGrowth = 256;
  check_room_for(bytes);
  held_ += bytes;
  if (held_ <= kAlwaysAllowed + kMostGrowth * input_bytes_) return;
  throw ImportRefused{Error{"it would take over 256 times its size in memory"}.with_hint(
      "no profiler writes such a file: check where it came from")};
}

std::string ImportBuilder::text(std::string_view bytes) {
  const std::string valid = to_valid_utf8(truncate_utf8(bytes, recording::kMaxStringSize));
  hold(valid.size());
  return std::string{truncate_utf8(valid, recording::kMaxStringSize)};
}

FrameId ImportBuilder::frame(Frame frame) {
  const std::size_t known = profile_.frames.size(), held = held_;
  const std::string name = text(frame.name), module = text(frame.module), file = text(frame.file),
                    signature = text(frame.signature);
  std::tie(frame.name, frame.module, frame.file, frame.signature) =
      std::tie(name, module, file, signature);
  const FrameId id = profile_.frames.intern(frame);
  hold(kHeldByAnEntry);
  if (profile_.frames.size() == known) held_ = held;
  return id;
}

StackId ImportBuilder::child(StackId parent, FrameId frame) {
  const auto [entry, is_new] =
      children_.try_emplace({parent, frame}, static_cast<StackId>(profile_.stacks.size()));
  if (is_new) {
    profile_.stacks.push_back({parent, frame});
    hold(kHeldByAnEntry / 2);
  }
  return entry->second;
}

ImportedStack ImportBuilder::stack(std::span<const FrameId> leaf_first,
                                   std::string_view cut_reason) {
  constexpr std::size_t kMostFrames = recording::kMaxStackDepth - 1;  // A class may follow.
  if (leaf_first.size() > kMostFrames) {
    leaf_first = leaf_first.first(kMostFrames);
    cut_reason = "too deep";
  }
  if (leaf_first.empty() && cut_reason.empty()) cut_reason = "no stack";
  ImportedStack stack;
  for (auto each = leaf_first.rbegin(); each != leaf_first.rend(); ++each)
    stack.id = child(stack.id, *each);
  if (cut_reason.empty()) return stack;
  constexpr std::size_t kLongestReason = 200;
  const auto cut =
      intern_cut_reason(profile_, to_valid_utf8(truncate_utf8(cut_reason, kLongestReason)));
  if (!cut) throw ImportRefused{Error{"its stacks are cut for too many reasons"}};
  stack.cut = *cut;
  return stack;
}

EventId ImportBuilder::event(const Event& event, int rank) {
  const auto found = std::ranges::find_if(events_, [&](const RankedEvent& each) {
    return each.event.name == event.name && each.event.unit == event.unit;
  });
  if (found != events_.end()) {
    found->event.period = std::min(found->event.period, event.period);
    return static_cast<EventId>(found - events_.begin());
  }
  if (events_.size() == kMostImportedEvents)
    throw ImportRefused{Error{"it has more events than the limit of 256"}};
  events_.push_back({event, rank});
  return static_cast<EventId>(events_.size() - 1);
}

Event* ImportBuilder::find_event(std::string_view name) {
  const auto found = std::ranges::find_if(
      events_, [&](const RankedEvent& each) { return each.event.name == name; });
  return found == events_.end() ? nullptr : &found->event;
}

ProcessId ImportBuilder::add_process(Process process) {
  hold(2 * sizeof(Process));
  profile_.processes.push_back(std::move(process));
  return static_cast<ProcessId>(profile_.processes.size() - 1);
}

ThreadId ImportBuilder::thread(const Thread& thread) {
  const auto [entry, is_new] = threads_.try_emplace({thread.process, thread.tid, thread.name},
                                                    static_cast<ThreadId>(profile_.threads.size()));
  if (is_new) {
    profile_.threads.push_back(thread);
    profile_.threads.back().name = text(thread.name);
    hold(sizeof(Thread) + kHeldByAnEntry + thread.name.size());
  }
  return entry->second;
}

LabelsId ImportBuilder::labels(const Labels& labels) {
  if (labels.empty()) return {};
  const auto [entry, is_new] =
      labels_.try_emplace(labels, static_cast<LabelsId>(profile_.labels.size()));
  if (is_new) {
    profile_.labels.push_back(labels);
    for (const auto& [key, value] : labels)
      hold(2 * (2 * kHeldByAnEntry + key.size() + value.size()));
  }
  return entry->second;
}

void ImportBuilder::add(const Sample& sample) {
  RankedEvent& event = events_[raw(sample.event)];
  if (sample.weight > kMostImportedTotal - event.total) {
    throw ImportRefused{
        Error{"the total of " + printable(event.event.name) + " is past the limit of 2^62"}};
  }
  event.total += sample.weight;
  hold(2 * sizeof(Sample));
  profile_.samples.push_back(sample);
}

void ImportBuilder::add(Span span) {
  hold(2 * sizeof(Span) + 2 * kHeldByAnEntry * span.details.size());
  profile_.spans.push_back(std::move(span));
}

void ImportBuilder::lose(const std::string& cause, std::uint64_t samples) {
  if (samples > 0) profile_.lost[cause] += std::min<std::uint64_t>(samples, UINT32_MAX);
}

void ImportBuilder::count_fault() {
  constexpr std::size_t kMostFaults = 10'000;
  if (++faults_ <= kMostFaults) return;
  throw ImportRefused{Error{"it is damaged in over 10,000 places"}.with_hint("copy it again")};
}

void ImportBuilder::warn(std::string_view text) {
  profile_.warnings.push_back(fmt::format("{} {}", file_name_, text));
}

void ImportBuilder::note(const std::string& text) {
  if (std::ranges::count(profile_.notes, text) == 0) profile_.notes.push_back(text);
}

void ImportBuilder::add_events() {
  std::vector<std::size_t> order(events_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return events_[index].rank; });
  std::vector<EventId> ids(events_.size());
  for (const std::size_t index : order) {
    const auto id = intern_event(profile_, events_[index].event);
    if (!id) throw ImportRefused{Error{"too many events"}};
    ids[index] = *id;
  }
  for (Sample& sample : std::span{profile_.samples}.subspan(first_sample_))
    sample.event = ids[raw(sample.event)];
}

TimeRange ImportBuilder::finish(const Import& import, std::vector<TimeRange> parts, bool has_date) {
  add_events();
  settle_java_frames(profile_, first_stack_);
  merge_ranges(parts);
  if (parts.empty()) parts.emplace_back();
  const Nanos origin = parts.front().from;
  if (parts.back().to - origin > recording::kMaxTime / 2)
    throw ImportRefused{Error{"its times are years apart"}};

  // Files that have no date follow each other.
  const Nanos start = has_date                             ? origin
                      : profile_.info.start_unix_time == 0 ? profile_.duration
                                                           : 0;
  if (profile_.recorded.empty()) {
    profile_.info = info;
    profile_.info.start_unix_time = start;
  }
  Nanos earlier = 0;
  if (start < profile_.info.start_unix_time) {
    earlier = profile_.info.start_unix_time - start;
    move_start_back(profile_, start);
  }
  const Nanos offset = start - profile_.info.start_unix_time;
  const std::span samples = std::span{profile_.samples}.subspan(first_sample_);
  for (Sample& sample : samples) sample.time = sample.time - earlier - origin + offset;
  std::ranges::stable_sort(samples, {}, &Sample::time);
  for (Span& span : std::span{profile_.spans}.subspan(first_span_))
    span.start = span.start - earlier - origin + offset;
  for (const TimeRange& part : parts)
    profile_.recorded.push_back({part.from - origin + offset, part.to - origin + offset});
  profile_.duration = std::max(profile_.duration, profile_.recorded.back().to);
  profile_.imported = what_both_tell(profile_.imported.value_or(import), import);
  return {offset, profile_.recorded.back().to};
}

}  // namespace jvmbpf
