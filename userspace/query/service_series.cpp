#include "userspace/query/service_series.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "userspace/query/group.h"
#include "userspace/query/service.h"

namespace jvmbpf {
namespace {

// No pids or threads: receivers keep a series for each distinct set of labels.
Labels labels_of_process(const Profile& profile, const Process& process, InstanceIds ids) {
  const std::string service = service_of(process);
  Labels labels{{"host", profile.info.host},
                {"service", service.empty() ? "unknown_service" : service},
                {"container", process.container},
                {"pod", process.pod},
                {"namespace", process.pod_namespace}};
  if (ids == InstanceIds::kWith) {
    labels["container.id"] = process.container_id;
    labels["k8s.container.name"] = process.pod.empty() ? "" : process.container;
    labels["k8s.pod.uid"] = pod_uid_of(process);
  }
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

void add_series_of_event(const Selection& selection, InstanceIds ids,
                         std::vector<ServiceSeries>& all) {
  const Profile& profile = selection.profile;
  std::map<Labels, std::vector<ProcessId>> services;
  for (const auto& process : group_by(selection, by_process(profile))) {
    services[labels_of_process(profile, profile.processes[raw(process.key)], ids)].push_back(
        process.key);
  }
  std::vector<const Labels*> labels_of(profile.processes.size());
  for (const auto& [labels, processes] : services) {
    for (const ProcessId process : processes) labels_of[raw(process)] = &labels;
  }
  const auto parts = split_by(
      selection, [&](const Sample& sample) { return labels_of[raw(profile.process_of(sample))]; });
  const Event& event = selection.event();
  for (const auto& [labels, processes] : services) {
    // Pyroscope finds no name for an OTLP profile whose period is 0.
    all.push_back({.labels = labels,
                   .type = series_type(event.name),
                   .unit = selection.unit == "ns" ? "nanoseconds" : selection.unit,
                   .quantity = event.quantity,
                   .period = selection.view.count || event.period == 0 ? 1 : event.period,
                   .from = selection.from,
                   .duration = selection.duration});
    auto stacks = group_by(parts.at(&labels), [](const Sample& sample) {
      return std::pair{sample.stack, sample.cut};
    });
    std::ranges::sort(stacks, {}, [](const auto& group) { return group.key; });
    for (const auto& group : stacks) {
      all.back().totals.push_back(
          {.weight = group.value, .stack = group.key.first, .cut = group.key.second});
    }
  }
}

}  // namespace

std::vector<ServiceSeries> split_by_service(const Selection& selection, InstanceIds ids) {
  std::vector<ServiceSeries> all;
  for (const Selection& event : asked_events(selection)) add_series_of_event(event, ids, all);
  return all;
}

Labels rename_labels(Labels labels, const Labels& new_names) {
  for (const auto& [name, new_name] : new_names) {
    if (const auto label = labels.extract(name)) labels.try_emplace(new_name, label.mapped());
  }
  return labels;
}

}  // namespace jvmbpf
