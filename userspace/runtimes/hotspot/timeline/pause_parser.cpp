#include "userspace/runtimes/hotspot/timeline/pause_parser.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>

#include "jvm-agent/jdk_changes.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/runtimes/hotspot/timeline/log_text.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kRecentOperations = 256;

using NamePair = std::pair<std::string_view, std::string_view>;

// The pauses of concurrent cycles, which the heap's log leaves out. The first that fits counts.
constexpr std::array kCyclePauses{
    NamePair{"CGC_Operation", "Remark or Cleanup"},
    NamePair{"G1Concurrent", "Remark or Cleanup"},
    NamePair{"G1PauseRemark", "Remark"},
    NamePair{"G1PauseCleanup", "Cleanup"},
    NamePair{"CMS_Initial_Mark", "Initial Mark"},
    NamePair{"CMS_Final_Remark", "Remark"},
    NamePair{"MarkStart", "Mark Start"},
    NamePair{"MarkEnd", "Mark End"},
    NamePair{"RelocateStart", "Relocate Start"},
    NamePair{"Shenandoah Init Mark", "Init Mark"},
    NamePair{"Shenandoah Final Mark", "Final Mark"},
    NamePair{"Shenandoah Init Update Ref", "Init Update Refs"},
    NamePair{"Shenandoah Final Update Ref", "Final Update Refs"},
    NamePair{"Shenandoah Final Roots", "Final Roots"},
    NamePair{"Shenandoah Degenerated GC", "Degenerated"},
    NamePair{"Shenandoah Full GC", "Full"},
};

// Operations that have only one cause.
constexpr std::array kCausesOfOperations{
    NamePair{"GenCollectForAllocation", "Allocation Failure"},
    NamePair{"ParallelGCFailedAllocation", "Allocation Failure"},
    NamePair{"CollectForMetadataAllocation", "Metadata GC Threshold"},
};

// Before JDK 21 the log doesn't say which operations stop nobody.
constexpr std::array<std::string_view, 5> kWithoutSafepoint{
    "Handshake", "Rendezvous", "ZMarkFlush", "ChangeSingleStep", "PrintCompileQueue"};

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::optional<std::string_view> cycle_pause_of(std::string_view operation) {
  for (const auto& [name, phase] : kCyclePauses) {
    // ZGC's start with a Z, or with an X for JDK 21's older form.
    if (operation.starts_with(name) || operation.substr(1).starts_with(name)) return phase;
  }
  return std::nullopt;
}

}  // namespace

// "{Heap before GC invocations=3 (full 1):", then a line with "total" for each generation.
std::optional<PauseParser::HeapUse> PauseParser::parse_heap_use(const LogEntry& entry) {
  const auto full = number_behind(entry.text, "(full ");
  if (!full) return std::nullopt;
  const std::string heading = entry.text.substr(0, entry.text.find('\n'));
  HeapUse use{entry.time, has_text(heading, "before") || has_text(heading, "Before"), *full};
  for (const absl::string_view piece : absl::StrSplit(entry.text, '\n')) {
    const std::string_view line{piece.data(), piece.size()};
    if (has_text(line, " total ")) use.bytes += number_behind(line, ", used ").value_or(0) * 1024;
  }
  return use;
}

// "Executing[ nested][ safepoint] VM operation: NAME[ (CAUSE)][ done]".
void PauseParser::follow_operation(const LogEntry& entry, const LatestCollection& latest,
                                   std::vector<Span>& spans) {
  constexpr std::string_view kIntroduction = "VM operation: ", kDone = " done";
  std::string_view text = entry.text;
  const std::size_t found = text.find(kIntroduction);
  if (!text.starts_with("Executing") || found == std::string_view::npos) return;
  const std::string_view manner = text.substr(0, found);
  if (has_text(manner, "nested") || has_text(manner, "non-safepoint")) return;
  text.remove_prefix(found + kIntroduction.size());
  const bool is_end = text.ends_with(kDone);
  if (is_end) text.remove_suffix(kDone.size());
  const std::string name{text.substr(0, text.find(" ("))};  // Shenandoah's have spaces.
  const auto stops_nobody = [&](std::string_view part) { return has_text(name, part); };
  if (name.empty() || std::ranges::any_of(kWithoutSafepoint, stops_nobody)) return;

  if (!is_end) {
    text.remove_prefix(name.size());
    const bool has_cause = text.starts_with(" (") && text.ends_with(')');
    if (operations_.size() == kRecentOperations) operations_.pop_front();
    operations_.push_back({name, has_cause ? std::string{text.substr(2, text.size() - 3)} : "",
                           entry.time, stopping_at_last_reading_});
    return;
  }
  // JDK 8 and 11 run several operations within the first one's safepoint.
  const auto open = std::find_if(operations_.rbegin(), operations_.rend(),
                                 [&](const Operation& each) { return each.name == name; });
  if (open == operations_.rend() || open->end || entry.time < open->start) return;
  open->end = entry.time;
  open->stopping_after = latest.stopping_after;
  Span span{kSpanVmStop, name, {}, {}, open->start, entry.time - open->start, {}};
  if (!has_text(manner, "coalesced")) spans.push_back(span);
  const auto phase = cycle_pause_of(name);
  if (!phase) return;
  span.kind = kSpanGcPause;
  span.name = collector_ + " " + std::string{*phase};
  if (!open->cause.empty() && open->cause != "No GC") span.details["cause"] = open->cause;
  // Unless a counter still has the pause's own time, the operation's stands for it.
  span.details["includes"] = "stopping the threads";
  for (const auto& [start, end] : latest.pauses) {
    if (start < open->start || end < start || end > entry.time) continue;
    span.start = start;
    span.duration = end - start;
    span.details.erase("includes");
  }
  spans.push_back(std::move(span));
}

const PauseParser::Operation* PauseParser::operation_at(Nanos time) const {
  const auto found = std::find_if(operations_.rbegin(), operations_.rend(),
                                  [&](const Operation& each) { return each.start <= time; });
  return found != operations_.rend() && found->end.value_or(time) >= time ? &*found : nullptr;
}

// The counter is read only now and then, so this needs the others in between to be short.
void PauseParser::add_stopping_time(Span& stop) const {
  const auto own = std::ranges::find(operations_, stop.start, &Operation::start);
  if (own == operations_.end() || own->stopping_after == 0) return;
  Nanos others = 0;
  for (const Operation& each : operations_) {
    if (!each.end) return;
    if (&each != &*own && each.stopping_after > own->stopping_before)
      others += *each.end - each.start;
  }
  const Nanos stopping = own->stopping_after - own->stopping_before;
  if (others <= stop.duration / 10 && stopping >= 0 && stopping <= stop.duration + others) {
    stop.details[kDetailStopping] =
        std::to_string(std::min(stopping, stop.duration) / kMicrosecond);
  }
}

// Whether no later operation can have replaced the cause in the JVM's counters.
bool PauseParser::is_latest(Nanos start) const {
  return std::ranges::none_of(operations_, [&](const Operation& each) {
    return each.start > start && (has_text(each.name, "Collect") || has_text(each.name, "Try") ||
                                  (has_text(each.name, "GC") && !cycle_pause_of(each.name)));
  });
}

Span PauseParser::collection(const HeapUse& before, const HeapUse& after, Nanos stopping) const {
  const bool is_full = after.full_collections > full_collections_;
  Span span{
      kSpanGcPause,
      collector_ + (is_full ? " Full" : " Young"),
      {},
      {},
      before.time,
      after.time - before.time,
      {{"heap_before", std::to_string(before.bytes)}, {"heap_after", std::to_string(after.bytes)}}};
  if (const Operation* operation = operation_at(before.time)) {
    const auto* known = std::ranges::find(kCausesOfOperations, operation->name, &NamePair::first);
    if (!operation->cause.empty()) {
      span.details["cause"] = operation->cause;
    } else if (known != kCausesOfOperations.end()) {
      span.details["cause"] = known->second;
    }
    // This G1 starts the workers that it lacks before it logs the heap.
    const bool logs_late = collector_ == "G1" && release_ == jdk::kG1LogsHeapLate;
    const Nanos stopped_by = operation->start + stopping - operation->stopping_before;
    if (logs_late && !is_full && stopping > operation->stopping_before && stopped_by < span.start &&
        operation->start >= last_collection_end_) {
      span.start = stopped_by;
      span.duration = after.time - stopped_by;
    }
  }
  return span;
}

std::vector<Span> PauseParser::unfinished(Nanos end, const LatestCollection& latest) const {
  if (!is_within_operation() || operations_.back().start >= end) return {};
  const Operation& open = operations_.back();
  std::vector<Span> spans{{kSpanVmStop, open.name, {}, {}, open.start, end - open.start, {}}};
  const auto is_running = [&](std::size_t collector) {
    return collector < latest.pauses.size() &&
           latest.pauses[collector].first > latest.pauses[collector].second;
  };
  const auto phase = cycle_pause_of(open.name);
  const bool logged_heap = last_use_ && last_use_->is_before && last_use_->time >= open.start;
  if (const Nanos start = !phase && logged_heap ? last_use_->time : open.start;
      (phase || logged_heap) && start < end) {
    const std::string_view kind = is_running(1) ? "Full" : is_running(0) ? "Young" : "Collection";
    const std::string name = collector_ + " " + std::string{phase.value_or(kind)};
    spans.push_back({kSpanGcPause, name, {}, {}, start, end - start, {}});
    const std::string& cause = phase || latest.cause.empty() ? open.cause : latest.cause;
    if (!cause.empty() && cause != "No GC") spans.back().details["cause"] = cause;
  }
  for (Span& span : spans) span.details["result"] = "unfinished";
  return spans;
}

std::vector<Span> PauseParser::parse(const EventLog::News& heap, const EventLog::News& operations,
                                     const LatestCollection& latest) {
  std::vector<Span> spans;
  // An operation's end may be lost, and another's must not be taken for it.
  if (operations.overflowed) std::erase_if(operations_, [](const auto& each) { return !each.end; });
  for (const LogEntry& entry : operations.entries) follow_operation(entry, latest, spans);
  for (Span& span : spans) {
    if (span.kind == kSpanVmStop && !operations.overflowed) add_stopping_time(span);
  }
  stopping_at_last_reading_ = latest.stopping_before;
  if (is_concurrent()) return spans;

  if (heap.overflowed) last_use_.reset();
  const std::size_t first = spans.size();
  for (const LogEntry& entry : heap.entries) {
    const auto use = parse_heap_use(entry);
    const auto previous = std::exchange(last_use_, use);
    if (!use) continue;
    if (use->is_before) {
      // JDK 8's Parallel counts a collection before it logs it.
      full_collections_ = (previous && !previous->is_before ? *previous : *use).full_collections;
      if (!previous && !heap.overflowed) full_collections_ = 0;
    } else if (previous && previous->is_before && previous->time <= use->time) {
      spans.push_back(collection(*previous, *use, latest.stopping_after));
      last_collection_end_ = use->time;
    }
  }
  if (spans.size() == first || latest.cause.empty() || !is_latest(spans.back().start)) return spans;
  const Operation* operation = operation_at(spans.back().start);
  for (std::size_t i = first; i < spans.size(); ++i) {
    const bool is_last =
        i + 1 == spans.size() && (operation != nullptr || (last_use_ && !last_use_->is_before));
    if (is_last || (operation != nullptr && operation == operation_at(spans[i].start))) {
      spans[i].details.try_emplace("cause", latest.cause);
    }
  }
  return spans;
}

}  // namespace jvmbpf
