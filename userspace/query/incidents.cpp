#include "userspace/query/incidents.h"

#include <algorithm>

#include "userspace/profile/ranges.h"
#include "userspace/query/rises.h"

namespace jvmbpf {
namespace {

struct SeriesRise {
  const ProcessSeries* process;
  const CodeSeries* code;  // Null for all of the process.
  Rise rise;

  [[nodiscard]] double length() const { return static_cast<double>(rise.to - rise.from); }
  [[nodiscard]] double shared_with(const SeriesRise& other) const {
    const std::size_t from = std::max(rise.from, other.rise.from);
    return static_cast<double>(std::max(std::min(rise.to, other.rise.to), from) - from);
  }
};

class IncidentFinder {
 public:
  explicit IncidentFinder(const Selection& selection)
      : selection_(selection), steps_(time_steps(selection)), processes_(code_series(selection)) {}

  std::vector<Incident> find() && {
    for (const ProcessSeries& process : processes_) add_rises_of(process);
    std::erase_if(rises_, [](const SeriesRise& each) { return each.rise.is_routine; });
    std::ranges::stable_sort(rises_, std::greater{},
                             [](const SeriesRise& each) { return each.rise.excess; });
    std::vector<std::vector<SeriesRise>> groups;
    for (const SeriesRise& each : rises_) {
      const auto group = std::ranges::find_if(
          groups, [&](const auto& larger) { return belongs_to(each, larger.front()); });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(each);
    }
    std::vector<Incident> incidents;
    incidents.reserve(groups.size());
    for (const auto& group : groups) incidents.push_back(incident_of(group));
    std::ranges::stable_sort(incidents, {}, [](const Incident& each) { return each.time.from; });
    set_baselines(incidents);
    return incidents;
  }

 private:
  // The least that is worth a look, beside what the process and all of the selection use.
  struct Least {
    double rate = 0;
    double excess = 0;
  };

  [[nodiscard]] Least least_for(double process_total, bool is_compiler) const {
    const auto recorded = static_cast<double>(selection_.duration);
    const double process = process_total / recorded;
    const double all = static_cast<double>(selection_.total) / recorded;
    Least least{std::max(0.05 * process, 0.02 * all),
                std::max(process, all / 5) * std::min(10.0 * kSecond, recorded / 20)};
    // A JVM compiles for a few seconds whenever it meets something new.
    if (selection_.unit == "ns") {
      least.excess = std::max(least.excess, (is_compiler ? 10.0 : 1.0) * kSecond);
    }
    return least;
  }

  [[nodiscard]] std::vector<Rise> rises_in(const StepSums& sums, Least least) const {
    return find_rises(sums, steps_, [&](const Rise& rise) {
      return rise.during - rise.usual >= least.rate && rise.excess >= least.excess;
    });
  }

  void add_rises_of(const ProcessSeries& process) {
    double total = 0;
    for (const CodeSeries& code : process.code) total += code.total;
    if (total == 0 || total < least_for(total, false).excess) return;
    const std::size_t first = rises_.size();
    StepSums whole;
    for (const CodeSeries& code : process.code) {
      if (!code.is_compiler) add_to_steps(selection_, code, steps_, whole);
      const Least least = least_for(total, code.is_compiler);
      if (code.total < least.excess) continue;
      StepSums sums;
      add_to_steps(selection_, code, steps_, sums);
      for (const Rise& rise : rises_in(sums, least)) rises_.push_back({&process, &code, rise});
    }
    if (whole.values.empty()) return;
    // What is spread over much code, such as more load, may show only in the sum.
    const std::size_t last = rises_.size();
    for (const Rise& rise : rises_in(whole, least_for(total, false))) {
      const SeriesRise all{&process, nullptr, rise};
      double explained = 0;
      for (const SeriesRise& part : std::span{rises_}.subspan(first, last - first)) {
        explained = std::max(explained, part.rise.excess * part.shared_with(all) / part.length());
      }
      if (explained < rise.excess / 2) rises_.push_back(all);
    }
  }

  [[nodiscard]] bool belongs_to(const SeriesRise& part, const SeriesRise& larger) const {
    const double shared = part.shared_with(larger);
    if (2 * shared < part.length()) return false;
    const Nanos apart = steps_.time_of(part.rise.from) - steps_.time_of(larger.rise.from);
    const bool grew_with_process =
        larger.code == nullptr && part.process == larger.process &&
        part.rise.during * larger.rise.usual < 2 * larger.rise.during * part.rise.usual;
    return 2 * shared >= larger.length() || grew_with_process ||
           std::abs(apart) <= std::max(30 * kSecond, steps_.length);
  }

  [[nodiscard]] Incident incident_of(const std::vector<SeriesRise>& group) const {
    const SeriesRise& largest = group.front();
    Incident incident;
    incident.time =
        intersection({steps_.time_of(largest.rise.from), steps_.time_of(largest.rise.to)},
                     {selection_.from, selection_.to});
    // The last few samples may be missing by chance.
    incident.goes_on = selection_.to - incident.time.to <=
                       std::min((incident.time.to - incident.time.from) / 10, 60 * kSecond);
    if (incident.goes_on) incident.time.to = selection_.to;
    incident.excess = largest.rise.excess;
    for (const auto& [process, code, rise] : group) {
      const std::string function = code != nullptr ? code->function : "";
      if (std::ranges::none_of(incident.grew, [&, &name = process->name](const auto& known) {
            return known.process == name && known.function == function;
          })) {
        incident.grew.push_back({process->name, function, rise.usual, rise.during});
      }
    }
    return incident;
  }

  // The minutes before each, back to where another began or ended.
  void set_baselines(std::vector<Incident>& incidents) const {
    for (auto each = incidents.begin(); each != incidents.end(); ++each) {
      const auto [start, end] = each->time;
      Nanos from =
          std::max(selection_.from, start - std::clamp(end - start, 300 * kSecond, 900 * kSecond));
      for (const Incident& earlier : std::span{incidents.begin(), each}) {
        for (const Nanos edge : {earlier.time.from, earlier.time.to}) {
          if (edge < start && recorded_within(selection_.profile, {edge, start}) >= 10 * kSecond)
            from = std::max(from, edge);
        }
      }
      each->baseline = {from, start};
    }
  }

  const Selection& selection_;
  TimeSteps steps_;
  std::vector<ProcessSeries> processes_;
  std::vector<SeriesRise> rises_;
};

}  // namespace

std::vector<Incident> find_incidents(const Selection& selection) {
  if (selection.profile.origin != Origin::kWatchDirectory || selection.total == 0 ||
      selection.duration <= 0 || selection.event().timing == Timing::kSnapshot) {
    return {};
  }
  return IncidentFinder{selection}.find();
}

}  // namespace jvmbpf
