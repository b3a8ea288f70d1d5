#include "userspace/report/findings/inquiry.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/units.h"
#include "userspace/report/text_parts.h"

namespace jvmbpf {
namespace {

std::vector<std::uint64_t> unfiltered_totals(const Profile& profile, const Selection& selection) {
  std::vector<std::uint64_t> totals(profile.processes.size());
  for (const Sample& sample : profile.samples) {
    if (sample.event == selection.event && sample.time >= selection.from &&
        (sample.time < selection.to || selection.to >= profile.duration)) {
      totals[raw(profile.threads[raw(sample.thread)].process)] += sample.weight;
    }
  }
  return totals;
}

bool shows_cpu_time(const Suspect& suspect) {
  return suspect.profile.events[raw(suspect.selection.event)].name == "cpu";
}

}  // namespace

bool Suspect::spends(std::uint64_t part, double share) const {
  // With less, a share is mostly chance, or is a share of next to nothing.
  constexpr std::uint64_t kFewestSamples = 50;
  constexpr double kFewestCores = 0.02;
  const bool idle = shows_cpu_time(*this) && selection.duration > 0 &&
                    ratio(whole, selection.duration) < kFewestCores;
  return statistics.quality.samples >= kFewestSamples && !idle && part > 0 &&
         ratio(part, whole) >= share;
}

Finding Suspect::finding(std::string rule, std::string_view what, std::uint64_t part) const {
  Finding found;
  found.rule = std::move(rule);
  found.title =
      fmt::format("{} takes {} of {}", what, format_percent(part, whole), process_label(process));
  found.evidence =
      fmt::format("{} of its {}{}", format_value(part, selection.unit),
                  format_value(whole, selection.unit), shows_cpu_time(*this) ? " of CPU time" : "");
  found.share = ratio(part, selection.total);
  found.pid = process.pid;
  return found;
}

Inquiry open_inquiry(const Profile& profile, const Selection& selection) {
  const std::vector<std::uint64_t> totals = unfiltered_totals(profile, selection);
  std::vector<std::vector<const Sample*>> samples(profile.processes.size());
  for (const Sample* sample : selection.samples) {
    samples[raw(profile.threads[raw(sample->thread)].process)].push_back(sample);
  }
  Inquiry inquiry{profile, selection, {}};
  Statistics statistics = compute_statistics(profile, selection);
  for (ProcessStatistics& each : statistics.processes) {
    const auto id = raw(each.process);
    inquiry.suspects.push_back({profile, selection, profile.processes[id], std::move(each),
                                std::move(samples[id]), totals[id]});
  }
  return inquiry;
}

MarkedStacks::MarkedStacks(const Profile& profile, const std::string& pattern)
    : marked_(profile.stacks.size()) {
  const RE2 expression{pattern};
  std::vector<bool> frames(profile.frames.size());
  for (std::uint32_t id = 0; id < frames.size(); ++id) {
    const std::string_view name = profile.frames[FrameId{id}].name;
    frames[id] = RE2::PartialMatch({name.data(), name.size()}, expression);
  }
  for (std::size_t id = 1; id < marked_.size(); ++id) {
    marked_[id] = marked_[raw(profile.stacks[id].parent)] || frames[raw(profile.stacks[id].frame)];
  }
}

std::uint64_t MarkedStacks::weight_in(const std::vector<const Sample*>& samples) const {
  std::uint64_t weight = 0;
  for (const Sample* sample : samples) weight += marked_[raw(sample->stack)] ? sample->weight : 0;
  return weight;
}

// RE2::QuoteMeta also escapes bytes of UTF-8 and punctuation that JavaScript may refuse.
std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char each : text) {
    if (std::string_view{R"(\^$.|?*+()[]{})"}.find(each) != std::string_view::npos) pattern += '\\';
    pattern += each;
  }
  return "^" + pattern + "$";
}

}  // namespace jvmbpf
