#include "userspace/query/jvm_activity.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {
namespace {

JvmEvents* events_of_kind(JvmActivity& jvm, std::string_view kind) {
  if (kind == kSpanGcPause) return &jvm.pauses;
  if (kind == kSpanVmStop) return &jvm.safepoints;
  if (kind == kSpanCompilation) return &jvm.compilations;
  return kind == kSpanDeoptimization ? &jvm.deoptimizations : nullptr;
}

void add_jvm_reading(JvmActivity& jvm, const Gauge& gauge) {
  const std::int64_t value = std::max<std::int64_t>(gauge.value, 0);
  jvm.readings.push_back(&gauge);
  if (gauge.name == kGaugeGcPauses) jvm.pauses.count += value;
  if (gauge.name == kGaugeGcTime) add_time(jvm.pauses.time, value);
  if (gauge.name == kGaugeSafepoints) jvm.safepoints.count += value;
  if (gauge.name == kGaugeSafepointTime) add_time(jvm.safepoints.time, value);
  if (gauge.name == kGaugeCompilations) jvm.compilations.count += value;
  if (gauge.name == kGaugeCompileTime) add_time(jvm.compilations.time, value);
  if (gauge.name == kGaugeClassesLoaded) jvm.classes_loaded += value;
  if (gauge.name == kGaugeClassesUnloaded) jvm.classes_unloaded += value;
}

// Some pauses have no counter, as G1's remark on JDK 8.
void complete_totals(JvmEvents& events, UnlistedSpans spans) {
  std::ranges::stable_sort(events.listed, {}, &Span::start);
  for (const Span* span : events.listed) add_time(spans.time, span->duration);
  events.count = std::max(events.count, spans.count + events.listed.size());
  events.time = std::max(events.time, spans.time);
  if (events.time > 0 && events.count == 0) events.count = 1;  // It began before the range.
}

const char* tier_name(const Profile& profile, const Frame& frame) {
  if ((frame.flags & (kFrameNativeMethod | kFrameUnnamed)) != 0) return nullptr;
  if (frame.kind == FrameKind::kInterpreted) return "the interpreter";
  if (frame.kind == FrameKind::kC1) return "C1 code";
  if (frame.kind != FrameKind::kC2) return nullptr;
  return profile.imported ? "compiled code" : "C2 code";  // Few others tell the compilers apart.
}

}  // namespace

const Span* JvmEvents::longest() const {
  return listed.empty() ? nullptr : *std::ranges::max_element(listed, {}, &Span::duration);
}

std::vector<JvmActivity> summarize_jvms(const Selection& selection) {
  std::map<ProcessId, JvmActivity> jvms;
  for (const Span* span : selection.timeline->spans) {
    if (span->kind == kSpanJvmSettings) jvms[span->process].settings = span;
    if (JvmActivity unused; events_of_kind(unused, span->kind) == nullptr) continue;
    events_of_kind(jvms[span->process], span->kind)->listed.push_back(span);
  }
  for (const Gauge& gauge : selection.timeline->gauges) {
    if (gauge.process && gauge.name.starts_with("jvm."))
      add_jvm_reading(jvms[*gauge.process], gauge);
  }
  std::map<std::pair<ProcessId, std::string_view>, UnlistedSpans> unlisted;
  for (const UnlistedSpans& each : selection.profile.unlisted_spans) {
    unlisted[{each.process, each.kind}] = each;
    if (JvmActivity unused; events_of_kind(unused, each.kind) != nullptr) jvms[each.process];
  }
  std::vector<JvmActivity> kept;
  if (jvms.empty()) return kept;
  const std::vector<bool> selected = selected_processes(selection);
  for (auto& [process, jvm] : jvms) {
    if (!selected[raw(process)]) continue;
    jvm.process = process;
    for (const char* kind : {kSpanGcPause, kSpanVmStop, kSpanCompilation, kSpanDeoptimization}) {
      complete_totals(*events_of_kind(jvm, kind), unlisted[{process, kind}]);
    }
    kept.push_back(std::move(jvm));
  }
  std::ranges::stable_sort(kept, std::greater{}, [](auto& jvm) { return jvm.safepoints.time; });
  return kept;
}

std::vector<CompileHistory> compile_histories(const Selection& selection, const JvmActivity& jvm,
                                              std::size_t limit) {
  const Profile& profile = selection.profile;
  struct Seen {
    std::uint64_t weight = 0;
    std::map<std::string_view, Nanos> first_in_tier;
  };
  std::vector<std::pair<std::uint64_t, Nanos>> stacks(profile.stacks.size());  // Weight and start.
  for (const Sample* sample : selection.samples) {
    if (profile.process_of(*sample) != jvm.process) continue;
    auto& [weight, first] = stacks[raw(sample->stack)];
    first = weight == 0 ? sample->time : std::min(first, sample->time);
    weight += sample->weight;
  }
  std::map<std::string_view, Seen> methods;
  for (std::uint32_t leaf = 0; leaf < stacks.size(); ++leaf) {
    const auto [weight, first] = stacks[leaf];
    for (StackId id{leaf}; weight > 0 && id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      const Frame frame = profile.frames[profile.stacks[raw(id)].frame];
      const char* tier = tier_name(profile, frame);
      if (tier == nullptr) continue;
      Seen& seen = methods[frame.name];
      seen.weight += weight;
      Nanos& since = seen.first_in_tier.try_emplace(tier, first).first->second;
      since = std::min(since, first);
      break;
    }
  }
  std::vector<CompileHistory> histories;
  for (const auto& [name, seen] : methods) histories.push_back({name, {}});
  std::ranges::stable_sort(histories, std::greater{},
                           [&](const CompileHistory& each) { return methods[each.method].weight; });
  histories.resize(std::min(histories.size(), limit));
  for (auto& [method, steps] : histories) {
    for (const auto& [tier, time] : methods[method].first_in_tier) {
      steps.push_back({time, fmt::format("first seen in {}", tier)});
    }
    for (const Span* span : jvm.compilations.listed) {
      if (span->name != method || span->cut_off != 0) continue;  // Its end may be the range's.
      steps.push_back({span->start + span->duration,
                       fmt::format("compiled at tier {}{}", span->detail("tier"),
                                   span->details.contains("osr") ? " for a loop" : "")});
    }
    for (const Span* span : jvm.deoptimizations.listed) {
      if (span->name != method) continue;
      steps.push_back({span->start, fmt::format("deoptimised ({})", span->detail("reason"))});
    }
    std::ranges::stable_sort(steps, {}, &CompileStep::time);
  }
  return histories;
}

std::string describe_pause(const Profile& profile, const Span& span) {
  const std::string_view cause = span.detail("cause");
  return fmt::format("{}{}, {} at {}{}", span.name,
                     cause.empty() ? "" : fmt::format(" ({})", cause),
                     format_duration(span.duration), format_moment(profile, span.start),
                     span.detail("result") == "unfinished" ? ", unfinished" : "");
}

}  // namespace jvmbpf
