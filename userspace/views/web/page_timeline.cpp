#include "userspace/views/web/page_timeline.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/pause_causes.h"
#include "userspace/query/readings.h"
#include "userspace/query/sample_filter.h"

namespace jvmbpf {
namespace {

bool can_drop_threads(const View& view) {
  const auto is_by_thread = [](const KeyFilter& filter) {
    return filter.key == GroupKey::kThread || filter.key == GroupKey::kPool ||
           filter.key == GroupKey::kTid;
  };
  return std::ranges::any_of(view.where, is_by_thread) || !view.include.empty() ||
         !view.exclude.empty();
}

// A busy server has millions of requests, of which the slowest matter.
std::vector<const Span*> spans_to_list(const Selection& selection, nlohmann::json& header) {
  constexpr std::size_t kMostRequests = 5000;
  std::vector<const Span*> spans, requests;
  for (const Span* span : selection.timeline->spans) {
    if (span->kind == kSpanTask) continue;
    if (span->kind != kSpanRequest) {
      spans.push_back(span);
    } else if (selection.filter->keeps_request(*span)) {
      requests.push_back(span);
    }
  }
  if (requests.size() > kMostRequests) {
    header["requestCount"] = requests.size();
    std::ranges::nth_element(requests, requests.begin() + kMostRequests, std::greater{},
                             &Span::whole_duration);
    requests.resize(kMostRequests);
  }
  spans.insert(spans.end(), requests.begin(), requests.end());
  return spans;
}

}  // namespace

nlohmann::json page_gauges(const Selection& selection, PageSamples& page) {
  std::map<std::pair<std::optional<ProcessId>, std::string>, nlohmann::json> series;
  const Timeline& timeline = *selection.timeline;
  const Nanos length = std::max(selection.profile.time_resolution, kSecond);
  for (const Reading& reading : explain_readings(timeline.gauges, timeline.spans, length)) {
    const Gauge& gauge = *reading.gauge;
    if (gauge.process && !page.processes.contains(*gauge.process)) continue;
    auto& entry = series[{gauge.process, gauge.name}];
    entry["name"] = gauge.name;
    if (gauge.process) entry["process"] = page.processes(*gauge.process);
    entry["times"].push_back(to_seconds(gauge.time));
    entry["values"].push_back(gauge.value);
    if (!gauge.adds_up()) continue;
    entry["starts"].push_back(to_seconds(std::max(reading.covers.from, selection.from)));
    entry["unlisted"].push_back(reading.unlisted);
    for (const CountedSpans& counted : kCountedSpans) {
      if (gauge.name == counted.count || gauge.name == counted.time) {
        entry["counts"] = {
            {"kind", counted.kind}, {"count", counted.count}, {"time", counted.time}};
      }
    }
  }
  auto list = nlohmann::json::array();
  for (auto& [key, entry] : series) list.push_back(std::move(entry));
  return list;
}

nlohmann::json page_spans(const Selection& selection, PageSamples& page, nlohmann::json& header) {
  auto list = nlohmann::json::array();
  std::map<const Span*, std::string> causes;
  const OwnCode own{selection.profile, selection.view.mine};
  for (const JvmActivity& jvm : summarize_jvms(selection)) {
    for (const LongPause& pause : explain_long_pauses(selection.profile, jvm))
      causes[pause.stop] = describe_causes(selection.profile, pause, own);
  }
  for (const Span* each : spans_to_list(selection, header)) {
    const Span& span = *each;
    if (!page.processes.contains(span.process)) continue;
    if (span.thread && !page.threads.contains(page.lane_of(*span.thread)) &&
        can_drop_threads(selection.view))
      continue;
    list.push_back({{"kind", printable(span.kind)},
                    {"name", printable(span.name)},
                    {"process", page.processes(span.process)},
                    {"start", to_seconds(span.start)},
                    {"duration", to_seconds(span.duration)},
                    {"details", span.details}});
    if (causes.contains(each)) list.back()["details"]["went_to"] = printable(causes[each]);
    // For part of a request's time, its thread has other work.
    if (span.thread) {
      list.back()[span.kind == kSpanRequest ? "servedBy" : "thread"] =
          page.threads(page.lane_of(*span.thread));
    }
  }
  return list;
}

}  // namespace jvmbpf
