// Calls that look harmless in the source, and take much CPU time or memory. call_rules.cpp has
// them.

#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/call_rules.h"
#include "userspace/findings/jvm_rule.h"
#include "userspace/query/group.h"

namespace jvmbpf {
namespace {

// The call that a stack is under.
struct MatchedCall {
  const CallRule* rule = nullptr;
  StackId node{};
};

struct FrameMatch {
  const CallRule* rule = nullptr;
  bool is_own = false;
  bool ends_passing_on = false;
};

const CallRule* rule_of_frame(std::string_view name) {
  static const RE2::Set patterns = [] {
    RE2::Set set{RE2::DefaultOptions, RE2::ANCHOR_BOTH};
    for (const CallRule& rule : call_rules())
      set.Add({rule.pattern.data(), rule.pattern.size()}, nullptr);
    set.Compile();
    return set;
  }();
  std::vector<int> rows;
  if (!patterns.Match({name.data(), name.size()}, &rows)) return nullptr;
  return &call_rules()[static_cast<std::size_t>(std::ranges::min(rows))];
}

bool helps_reflection(std::string_view name) {
  static const RE2 helpers{
      R"(^(java\.lang\.(Class|reflect\.|invoke\.|PublicMethods)|(jdk\.internal|sun)\.reflect\.|java\.util\.Arrays\.))"};
  return RE2::PartialMatch({name.data(), name.size()}, helpers);
}

bool goes_on(CallScope scope, const FrameMatch& frame) {
  switch (scope) {
    case CallScope::kAll:
      return true;
    case CallScope::kUntilOwnCode:
      return !frame.is_own;
    case CallScope::kWork:
      return !frame.is_own && (frame.rule == nullptr || frame.rule->scope != CallScope::kAll);
    case CallScope::kItself:
      return !frame.ends_passing_on && (frame.rule == nullptr || frame.rule->scope == scope);
  }
  return false;
}

// By StackId.
std::vector<MatchedCall> match_calls(const Profile& profile, const OwnCode& own) {
  std::vector<FrameMatch> frames(profile.frames.size());
  for (std::uint32_t id = 0; id < frames.size(); ++id) {
    const Frame frame = profile.frames[FrameId{id}];
    if (frame.kind == FrameKind::kLabel || frame.kind == FrameKind::kKernel) continue;
    frames[id] = {rule_of_frame(frame.name), own.contains(FrameId{id}),
                  is_java_frame(frame.kind) && !helps_reflection(frame.name)};
  }
  std::vector<MatchedCall> calls(profile.stacks.size());
  for (std::uint32_t id = 1; id < calls.size(); ++id) {
    const MatchedCall& outer = calls[raw(profile.stacks[id].parent)];
    const FrameMatch& frame = frames[raw(profile.stacks[id].frame)];
    calls[id] = outer.rule != nullptr && goes_on(outer.rule->scope, frame)
                    ? outer
                    : MatchedCall{frame.is_own ? nullptr : frame.rule, StackId{id}};
  }
  return calls;
}

// A few names read better than the rule's pattern, where they select nearly the same.
std::string pattern_for(const CallRule& rule, const std::vector<Group<std::string_view>>& names,
                        std::uint64_t whole) {
  constexpr std::size_t kMostNames = 4;
  std::vector<std::string> patterns;
  std::uint64_t covered = 0;
  for (const auto& name : names) {
    if (patterns.size() == kMostNames) break;
    patterns.push_back(literal_pattern(name.key));
    covered += name.value;
    if (ratio(covered, whole) >= 0.9) return absl::StrJoin(patterns, "|");
  }
  return fmt::format("^({})$", rule.pattern);
}

// A finding for each rule that has the share which `least_share` gives it.
template <typename LeastShare>
std::vector<Finding> costly_calls_of(const RuleInput& input, const SelectedProcess& selected,
                                     const std::vector<MatchedCall>& matches,
                                     const LeastShare& least_share) {
  constexpr std::uint64_t kFewestSamples = 10;  // Fewer can be one slow moment.
  const Profile& profile = input.selection.profile;
  const auto match_of = [&](const Sample& sample) { return matches[raw(sample.stack)]; };
  std::vector<Finding> findings;
  for (const auto& [rule, under] :
       split_by(selected.own.where([&](const Sample& each) { return match_of(each).rule; }),
                [&](const Sample& each) { return match_of(each).rule; })) {
    if (!selected.spends(under.total, least_share(*rule))) continue;
    StackWeights calls;
    std::uint64_t samples = 0;
    for (const Sample* sample : under.samples) {
      calls[match_of(*sample).node] += static_cast<double>(sample->weight);
      samples += sample->count;
    }
    if (samples < kFewestSamples) continue;
    const auto names = largest_first(group_by(under, [&](const Sample& each) {
      return profile.frames[profile.stacks[raw(match_of(each).node)].frame].name;
    }));
    CallSite site = heaviest_caller(profile, input.own_code, calls);
    if (site.callee == names.front().key) site.callee = {};
    Finding& found =
        findings.emplace_back(selected.finding(std::string{rule->name}, rule->what, under.total));
    found.evidence += fmt::format(
        " went to {}{}.{}", names.front().key,
        ratio(names.front().value, under.total) < 0.9 ? " and the like" : "", site.sentence());
    found.advice = rule->advice;
    found.site = site.text;
    found.is_one_per_process = true;
    // All that is called by reflection has its frames too.
    found.frame_pattern = rule->scope == CallScope::kItself && !site.method.empty()
                              ? literal_pattern(site.method)
                              : pattern_for(*rule, names, under.total);
  }
  return findings;
}

}  // namespace

void find_costly_calls(const RuleInput& input, std::vector<Finding>& findings) {
  const auto matches = match_calls(input.selection.profile, input.own_code);
  for (const SelectedProcess& selected : input.processes) {
    for (Finding& found : costly_calls_of(input, selected, matches,
                                          [](const CallRule& rule) { return rule.share; })) {
      if (input.selection.event().quantity != Quantity::kCpuTime)
        found.state = ThreadState::kRunning;
      findings.push_back(std::move(found));
    }
  }
}

// Their cost is their share of what collecting cost.
void find_allocating_calls(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kLeastBytesPerSecond = 10 << 20;
  constexpr double kLeastCollecting = 0.01;
  const auto least_share = [](const CallRule& rule) { return std::max(0.20, 2 * rule.share); };
  const auto matches = match_calls(input.selection.profile, input.own_code);
  const WatchedJvms jvms{input};
  for (const SelectedProcess& selected : input.processes) {
    if (ratio(selected.whole, input.selection.duration) * kSecond < kLeastBytesPerSecond) continue;
    const WatchedJvm* jvm = jvms.find(selected.statistics.process);
    const Nanos collecting = jvm == nullptr ? 0 : jvm->cost_of_collecting();
    if (jvm != nullptr && ratio(collecting, jvm->duration()) < kLeastCollecting) continue;
    for (Finding& found : costly_calls_of(input, selected, matches, least_share)) {
      const auto bytes = found.share * static_cast<double>(selected.selected_total);
      found.cost = share_of(collecting, bytes / static_cast<double>(selected.whole));
      findings.push_back(std::move(found));
    }
  }
}

}  // namespace jvmbpf
