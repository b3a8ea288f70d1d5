// What a JVM makes and throws away all the time: threads, classes and compiled code.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>

#include "base/units.h"
#include "userspace/findings/call_rules.h"
#include "userspace/findings/jvm_rule.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

// Of a counter.
struct ByQuarter {
  std::array<std::uint64_t, 4> counts{};

  ByQuarter(const WatchedJvm& jvm, std::string_view gauge) {
    for (const Gauge* reading : jvm.activity.readings) {
      if (reading->name == gauge && reading->value > 0)
        counts.at(quarter_of(jvm.input.selection, reading->time)) += reading->value;
    }
  }
  [[nodiscard]] std::uint64_t total() const {
    return counts[0] + counts[1] + counts[2] + counts[3];
  }
};

Selection interpreted_samples(const Selection& running) {
  const Profile& profile = running.profile;
  return running.where([&](const Sample& sample) {
    return sample.stack != kEmptyStack &&
           is_interpreted(profile.frames[profile.stacks[raw(sample.stack)].frame]);
  });
}

// The method that has most of these spans, if they come for most of the time.
std::pair<std::string_view, SpanTotal> most_repeated(const WatchedJvm& jvm,
                                                     const JvmEvents& events) {
  constexpr std::uint64_t kFewest = 20;
  constexpr double kFewestPerSecond = 2;
  std::map<std::string_view, std::pair<SpanTotal, std::bitset<4>>> methods;
  for (const Span* span : events.listed) {
    // The JDK's have many overloads, and are inlined in much that warms up.
    if (is_of_jdk(span->name)) continue;
    auto& [total, quarters] = methods[span->name];
    total.add(span);
    quarters.set(quarter_of(jvm.input.selection, span->start));
  }
  std::pair<std::string_view, SpanTotal> most;
  for (const auto& [name, method] : methods) {
    const auto& [total, quarters] = method;
    if (quarters.count() >= 3 && total.count >= std::max(kFewest, most.second.count) &&
        jvm.per_second(total.count) >= kFewestPerSecond)
      most = {name, total};
  }
  return most;
}

}  // namespace

void find_thread_churn(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kPerSecond = 50;
  constexpr std::uint64_t kFewest = 200;
  const ByQuarter started{jvm, kGaugeThreadsStarted};
  // A pool that fills up keeps its threads.
  const std::uint64_t ended = started.total() - std::min(started.total(), jvm.peak("threads"));
  if (ended < kFewest || jvm.per_second(ended) < kPerSecond) return;
  const CallRule& rule = call_rule_named("thread-churn");
  Finding found = jvm.finding("thread-churn", "starts threads all the time", 0);
  found.evidence = fmt::format("It started {} in {}, and was never seen to have more than {}.",
                               format_count(started.total()), format_duration(jvm.duration()),
                               format_count(jvm.peak("threads")));
  found.advice = rule.advice;
  found.is_one_per_process = true;
  constexpr std::uint64_t kLeastCostOfThread = 50 * kMicrosecond;  // Most is in no frame of ours.
  found.cost = std::max(jvm.add_caller(found, rule.pattern, "the time on that"),
                        as_cost(std::min<std::uint64_t>(ended, UINT32_MAX) * kLeastCostOfThread));
  found.share = std::min(ratio(found.cost, jvm.duration()), 1.0);
  findings.push_back(std::move(found));
}

void find_class_churn(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kUnloadedPerSecond = 50;
  constexpr std::uint64_t kFewestUnloaded = 200, kFewestKeptInQuarter = 500;
  constexpr Nanos kLongerThanAStart = 300 * kSecond;
  const ByQuarter loaded{jvm, kGaugeClassesLoaded}, unloaded{jvm, kGaugeClassesUnloaded};
  const std::uint64_t replaced = std::min(loaded.total(), unloaded.total());
  const bool churns = replaced >= kFewestUnloaded && jvm.per_second(replaced) >= kUnloadedPerSecond;
  const bool leaks = jvm.duration() >= kLongerThanAStart && unloaded.total() < loaded.total() / 2 &&
                     std::ranges::min(loaded.counts) >= kFewestKeptInQuarter;
  if (!churns && !leaks) return;
  Finding found = leaks ? jvm.finding("class-leak", "loads more and more classes", 0)
                        : jvm.finding("class-churn", "loads and unloads classes all the time", 0);
  found.evidence = fmt::format("It loaded {} and unloaded {} in {}.", format_count(loaded.total()),
                               format_count(unloaded.total()), format_duration(jvm.duration()));
  found.advice =
      "Keep and reuse what makes them: a class loader, a proxy, a compiled script or a "
      "JAXBContext.";
  found.cost =
      jvm.add_caller(found, call_rule_named("class-loading").pattern, "the time on loading");
  found.share = std::min(ratio(found.cost, jvm.duration()), 1.0);
  found.explains = {"class-loading", "compiler", "metaspace"};
  findings.push_back(std::move(found));
}

// Uncommon traps are logged. Code that is thrown away for other reasons shows by being made again.
void find_deoptimization_storm(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const auto trapped = most_repeated(jvm, jvm.activity.deoptimizations);
  const auto compiled = most_repeated(jvm, jvm.activity.compilations);
  const bool traps = trapped.second.count > 0;
  const auto& [method, spans] = traps ? trapped : compiled;
  if (spans.count == 0) return;
  const Profile& profile = jvm.running.profile;
  const CallRule& rule = call_rule_named("deoptimization");
  Finding found =
      jvm.finding("deoptimization", fmt::format("deoptimises {} again and again", method), 0);
  found.evidence =
      fmt::format("It was {} at least {} times in {}{}.", traps ? "deoptimised" : "compiled",
                  format_count(spans.count), format_duration(jvm.duration()),
                  traps ? fmt::format(", at first for {}", spans.longest->detail("reason")) : "");
  found.advice = rule.advice;
  found.site = method;
  found.span_kind = spans.longest->kind;
  found.is_one_per_process = true;
  found.explains = {"compiler", "interpreter"};
  found.cost = jvm.add_caller(found, rule.pattern, "the time on deoptimising");
  add_time(found.cost, spans.time);
  const std::string_view name = method;
  add_time(found.cost, as_cost(interpreted_samples(jvm.running)
                                   .where([&](const Sample& each) {
                                     const FrameId leaf = profile.stacks[raw(each.stack)].frame;
                                     return profile.frames[leaf].name == name;
                                   })
                                   .total));
  found.share = std::min(ratio(found.cost, jvm.duration()), 1.0);
  if (!found.has_stacks) found.frame_pattern = literal_pattern(method);
  found.has_stacks = true;
  findings.push_back(std::move(found));
}

// The JVM starts to drop code well before the end. It never gives back what it has committed, so
// the gauge alone may tell of the past.
void find_full_code_cache(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kFull = 0.80, kHarm = 0.05;
  const std::uint64_t used = jvm.peak("memory.code_cache");
  const std::uint64_t most = jvm.setting("ReservedCodeCacheSize");
  if (ratio(used, most) < kFull) return;
  const Selection interpreted = interpreted_samples(jvm.running);
  const std::uint64_t harm = interpreted.total + jvm.split.compiler;
  if (jvm.running.total > 0 && ratio(harm, jvm.running.total) < kHarm) return;
  Finding& found = findings.emplace_back(
      jvm.finding("code-cache", "has nearly filled its code cache", as_cost(harm)));
  found.evidence = fmt::format("It has {} of {}.", format_size(used), format_size(most));
  found.advice = "Raise -XX:ReservedCodeCacheSize. Until then, code is dropped or not compiled.";
  found.explains = {"compiler", "interpreter", "deoptimization"};
  if (jvm.running.total == 0) return;
  found.evidence += fmt::format(" The interpreter took {} of its CPU time, and the compiler {}.",
                                format_percent(interpreted.total, jvm.running.total),
                                format_percent(jvm.split.compiler, jvm.running.total));
  found.event = jvm.running.event().name;
  found.has_stacks = true;
  const FoundCode code = jvm.input.code_of(interpreted);
  if (interpreted.total < jvm.split.compiler || code.method.empty()) {
    found.thread_pattern = kCompilerThreadPattern;
    return;
  }
  found.evidence +=
      fmt::format(" {:.0f}% of the interpreter's was in {}.", 100 * code.share, code.text);
  found.site = code.site;
  found.frame_pattern = literal_pattern(code.method);
}

}  // namespace jvmbpf
