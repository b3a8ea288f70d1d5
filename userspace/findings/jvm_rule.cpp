#include "userspace/findings/jvm_rule.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/heaviest.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

// By process. Whatever the view keeps, a stop holds them all.
std::map<ProcessId, Nanos> threads_with_work(const Profile& profile) {
  std::vector<bool> has_run(profile.threads.size());
  for (const Sample& sample : profile.samples) {
    if (sample.state == ThreadState::kRunning) has_run[raw(sample.thread)] = true;
  }
  std::map<ProcessId, Nanos> threads;
  for (std::uint32_t id = 0; id < has_run.size(); ++id) {
    if (has_run[id] && thread_role(profile, ThreadId{id}) == ThreadRole::kApplication)
      ++threads[profile.threads[id].process];
  }
  return threads;
}

// The outermost match of each stack that has one.
StackWeights calls_matching(const Selection& samples, const RE2& pattern) {
  const Profile& profile = samples.profile;
  absl::flat_hash_map<FrameId, bool> matches;
  StackWeights calls;
  for (const auto& [stack, weight] : weights_by_stack(samples)) {
    StackId outermost = kEmptyStack;
    for (StackId id = stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      const auto [match, is_new] = matches.try_emplace(profile.stacks[raw(id)].frame);
      if (is_new) {
        const std::string_view name = profile.frames[match->first].name;
        match->second = RE2::FullMatch({name.data(), name.size()}, pattern);
      }
      if (match->second) outermost = id;
    }
    if (outermost != kEmptyStack) calls[outermost] += weight;
  }
  return calls;
}

// Those of `histogram` and `pause=`, which come after the end.
void leave_out_own_stops(const Profile& profile, JvmEvents& stops) {
  std::erase_if(stops.listed, [&](const Span* stop) {
    if (stop->start < profile.duration || stop->name.find("Heap") == std::string::npos)
      return false;
    stops.count -= std::min<std::uint64_t>(stops.count, 1);
    stops.time -= std::min(stops.time, stop->duration);
    return true;
  });
}

Selection of_process(const Selection& selection, EventId event, ProcessId process) {
  return selection.of_event(event).where(
      [&](const Sample& each) { return selection.profile.process_of(each) == process; });
}

}  // namespace

WatchedJvms::WatchedJvms(const RuleInput& input) {
  std::vector<JvmActivity> activities = summarize_jvms(input.selection);
  if (activities.empty()) return;
  const Profile& profile = input.selection.profile;
  const Selection running = cpu_time_of(input.selection);
  auto by_jvm = split_by(running, by_process(profile));
  std::map<ProcessId, CpuSplit> splits;
  for (const ProcessStatistics& each : compute_statistics(running).processes)
    splits[each.process] = each.split;
  std::map<ProcessId, std::map<std::string_view, std::uint64_t>> peaks;
  for (const Gauge& gauge : input.selection.timeline->gauges) {
    if (!gauge.process || gauge.value <= 0) continue;
    std::uint64_t& peak = peaks[*gauge.process][gauge.name];
    peak = std::max(peak, static_cast<std::uint64_t>(gauge.value));
  }
  auto threads = threads_with_work(profile);
  for (JvmActivity& activity : activities) {
    leave_out_own_stops(profile, activity.safepoints);
    const ProcessId id = activity.process;
    jvms_.push_back(
        {input, profile.processes[raw(id)], std::move(activity),
         std::move(by_jvm.try_emplace(id, running.emptied()).first->second), splits[id],
         std::move(peaks[id]),
         std::clamp<Nanos>(threads[id], 1, std::clamp<Nanos>(profile.info.cpus, 1, 1024))});
  }
}

const WatchedJvm* WatchedJvms::find(ProcessId process) const {
  const auto found =
      std::ranges::find(jvms_, process, [](const WatchedJvm& jvm) { return jvm.activity.process; });
  return found == jvms_.end() ? nullptr : &*found;
}

double WatchedJvm::per_second(std::uint64_t count) const {
  return ratio(count, std::max(duration(), kSecond)) * kSecond;
}

std::uint64_t WatchedJvm::setting(const std::string& name) const {
  return activity.settings == nullptr ? 0 : activity.settings->number(name);
}

std::uint64_t WatchedJvm::peak(std::string_view gauge) const {
  const auto found = peaks.find(gauge);
  return found == peaks.end() ? 0 : found->second;
}

std::string_view WatchedJvm::collector() const {
  return activity.settings == nullptr ? std::string_view{} : activity.settings->name;
}

Nanos WatchedJvm::cost_of_stops(Nanos time) const {
  return std::clamp<Nanos>(time, 0, kMostTime / busy_threads) * busy_threads;
}

Nanos WatchedJvm::cost_of_collecting() const {
  return std::max(cost_of_stops(activity.pauses.time), as_cost(split.gc));
}

Finding WatchedJvm::finding(std::string rule, std::string_view predicate, Nanos cost) const {
  return {.rule = std::move(rule),
          .title = fmt::format("{} {}", process_label(process), predicate),
          .share = std::min(ratio(cost / busy_threads, duration()), 1.0),
          .cost = cost,
          .pid = process.pid,
          .has_stacks = false};
}

Nanos WatchedJvm::add_caller(Finding& found, std::string_view pattern,
                             std::string_view of_what) const {
  const Profile& profile = input.selection.profile;
  const RE2 expression{re2::StringPiece{pattern.data(), pattern.size()}};
  StackWeights calls = calls_matching(running, expression);
  double cpu_time = 0;
  for (const auto& call : calls) cpu_time += call.second;
  // One who asks for a pause waits through it, and is seldom seen on a CPU.
  EventId shown = running.event_id;
  for (const Quantity quantity : {Quantity::kWallTime, Quantity::kOffCpuTime}) {
    const auto event = profile.event_of(quantity);
    if (!event) continue;
    StackWeights waits =
        calls_matching(of_process(input.selection, *event, activity.process), expression);
    if (waits.empty()) continue;
    calls = std::move(waits);
    shown = *event;
    break;
  }
  if (const CallSite site = heaviest_caller(profile, input.own_code, calls); !site.method.empty()) {
    found.evidence += site.sentence(of_what);
    found.site = site.text;
    found.event = profile.events[raw(shown)].name;
    std::map<std::string_view, double> names;
    for (const auto& [call, weight] : calls)
      names[profile.frames[profile.stacks[raw(call)].frame].name] += weight;
    found.frame_pattern = literal_pattern(heaviest_of(names).first);
    found.has_stacks = true;
  }
  return static_cast<Nanos>(std::min(cpu_time, static_cast<double>(kMostTime)));
}

void WatchedJvm::add_allocator(Finding& found) const {
  const Profile& profile = input.selection.profile;
  const auto event = profile.event_of(Quantity::kAllocatedHeap);
  if (!event) return;
  const Selection allocated = of_process(input.selection, *event, activity.process);
  const CallSite site = input.caller_of(allocated);
  found.evidence += site.sentence(fmt::format("the {} allocated", format_size(allocated.total)));
  found.site = site.text;
}

void SpanTotal::add(const Span* span) {
  ++count;
  add_time(time, span->duration);
  if (longest == nullptr || span->duration > longest->duration) longest = span;
}

void SpanTotal::add_unlisted(const JvmEvents& all, Nanos others) {
  constexpr std::uint64_t kFewestToGoBy = 20;
  if (count < kFewestToGoBy || all.count <= all.listed.size()) return;
  const double share = ratio(count, all.listed.size());
  count += share_of(as_cost(all.count - all.listed.size()), share);
  add_time(time, share_of(unlisted_time(all) - others, share));
  is_estimate = true;
}

void SpanTotal::point_at(Finding& found) const {
  found.span_kind = longest->kind;
  found.time = TimeRange{longest->start, longest->start + longest->duration};
}

std::string SpanTotal::describe(const WatchedJvm& jvm, std::string_view noun) const {
  return fmt::format("{}{} took {} in {}. The longest {}was {}.", is_estimate ? "About " : "",
                     counted(count, noun), format_duration(time), format_duration(jvm.duration()),
                     is_estimate ? "listed " : "",
                     describe_pause(jvm.input.selection.profile, *longest));
}

Nanos unlisted_time(const JvmEvents& events) {
  Nanos listed = 0;
  for (const Span* span : events.listed) add_time(listed, span->duration);
  return std::max<Nanos>(events.time - listed, 0);
}

std::size_t quarter_of(const Selection& selection, Nanos time) {
  const Nanos since = std::clamp(time, selection.from, selection.to) - selection.from;
  return std::min<std::size_t>(
      static_cast<std::size_t>(4 * ratio(since, selection.to - selection.from)), 3);
}

}  // namespace jvmbpf
