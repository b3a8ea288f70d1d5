#include "userspace/report/service_series.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "userspace/profile/selection.h"

namespace jvmbpf {
namespace {

// No pids or threads: receivers keep a series for each distinct set of labels.
Labels labels_of_process(const Profile& profile, const Process& process) {
  // Only kernel threads have a slash, and what follows it varies: kworker/3:1-events.
  const std::string service = process.name.substr(0, process.name.find('/'));
  Labels labels{{"host", profile.info.host},
                {"service", service.empty() ? "unknown_service" : service},
                {"container", process.container},
                {"pod", process.pod},
                {"namespace", process.pod_namespace}};
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  for (auto& [key, value] : labels) {
    value = std::string{truncate_utf8(printable(value), kLongestLabelValue)};
  }
  return labels;
}

std::string series_type(std::string event) {
  std::ranges::replace_if(
      event, [](unsigned char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return event;
}

void add_series_of_event(const Profile& profile, const Selection& selection,
                         std::vector<ServiceSeries>& all) {
  using Totals = std::map<std::pair<StackId, std::uint16_t>, std::uint64_t>;
  std::map<Labels, Totals> by_labels;
  std::vector<Totals*> by_process(profile.processes.size());
  for (const Sample* sample : selection.samples) {
    const auto process = raw(profile.threads[raw(sample->thread)].process);
    Totals*& totals = by_process[process];
    if (!totals) totals = &by_labels[labels_of_process(profile, profile.processes[process])];
    (*totals)[{sample->stack, sample->cut}] += selection.value(*sample);
  }
  const Event& event = profile.events[raw(selection.event)];
  for (const auto& [labels, totals] : by_labels) {
    // Pyroscope finds no name for an OTLP profile whose period is 0.
    all.push_back({.labels = labels,
                   .type = series_type(event.name),
                   .unit = selection.unit == "ns" ? "nanoseconds" : selection.unit,
                   .period = selection.count || event.period == 0 ? 1 : event.period,
                   .from = selection.from,
                   .duration = selection.duration});
    for (const auto& [key, value] : totals) {
      all.back().totals.push_back({.weight = value, .stack = key.first, .cut = key.second});
    }
  }
}

}  // namespace

Result<std::vector<ServiceSeries>> split_by_service(const Profile& profile, const View& view) {
  std::vector<std::string> events{view.event};
  if (view.event.empty()) {
    events.clear();
    for (const Event& event : profile.events) events.push_back(event.name);
  }
  std::vector<ServiceSeries> all;
  View one_event = view;
  for (const std::string& event : events) {
    one_event.event = event;
    TRY_VALUE(selection, select_samples(profile, one_event));
    if (!selection.samples.empty()) add_series_of_event(profile, selection, all);
  }
  return all;
}

Labels rename_labels(Labels labels, const Labels& new_names) {
  for (const auto& [name, new_name] : new_names) {
    if (const auto label = labels.extract(name)) labels.try_emplace(new_name, label.mapped());
  }
  return labels;
}

}  // namespace jvmbpf
