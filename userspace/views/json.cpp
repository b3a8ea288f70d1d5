#include <nlohmann/json.hpp>

#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/statistics.h"
#include "userspace/views/format_table.h"
#include "userspace/views/incident_formats.h"
#include "userspace/views/json_text.h"
#include "userspace/views/jvm_activity_formats.h"
#include "userspace/views/overview_formats.h"
#include "userspace/views/route_formats.h"

namespace jvmbpf {
namespace {

using Json = nlohmann::ordered_json;

Json findings_json(const Selection& selection) {
  Json list = Json::array();
  for (const Finding& finding : find_findings(selection)) {
    list.push_back({{"rule", finding.rule},
                    {"pid", raw(finding.pid)},
                    {"share", finding.share},
                    {"cost_ns", finding.cost},
                    {"event", finding.event},
                    {"title", finding.title},
                    {"evidence", finding.evidence},
                    {"site", finding.site},
                    {"advice", finding.advice},
                    {"view", view_options_of(finding, selection)}});
  }
  return list;
}

Json processes_json(const Profile& profile, const Statistics& statistics) {
  Json list = Json::array();
  for (const ProcessStatistics& each : statistics.processes) {
    const Process& process = profile.processes[raw(each.process)];
    list.push_back({{"pid", raw(process.pid)},
                    {"name", process.name},
                    {"samples", each.quality.samples},
                    {"complete", each.quality.complete},
                    {"total", each.total},
                    {"application", each.split.application},
                    {"gc", each.split.gc},
                    {"compiler", each.split.compiler},
                    {"kernel", each.split.kernel}});
  }
  return list;
}

Json functions_json(const CallTree& tree) {
  Json list = Json::array();
  for (const FunctionTotal& function : function_totals(tree)) {
    const CallTree::Name& name = tree.names[function.name];
    list.push_back({{"name", name.text},
                    {"kind", kind_name(name.kind)},
                    {"self", function.self},
                    {"total", function.total}});
  }
  return list;
}

// Flat, because parsers limit nesting to less than a stack's depth.
Json nodes_json(const CallTree& tree) {
  Json list = Json::array();
  for (const CallTree::Node& node : tree.nodes) {
    list.push_back({{"name", tree.names[node.name].text},
                    {"parent", list.empty() ? Json{} : Json(node.parent)},
                    {"self", node.self},
                    {"total", node.total}});
  }
  return list;
}

}  // namespace

Result<void> write_json(const Selection& selection, Output& out) {
  const Profile& profile = selection.profile;
  const View& view = selection.view;
  const Statistics statistics = compute_statistics(selection);
  CallTree tree = build_call_tree(selection);
  Json json{{"event", profile.events.empty() ? "" : selection.event().name},
            {"unit", selection.unit},
            {"duration_s", to_seconds(selection.duration)},
            {"start_unix_s", to_seconds(profile.info.start_unix_time)},
            {"total", selection.total},
            {"samples", statistics.quality.samples},
            {"complete", statistics.quality.complete},
            {"knows_completeness", profile.knows_completeness()},
            {"cut", statistics.quality.cut},
            {"lost", profile.lost},
            {"findings", findings_json(selection)},
            {"processes", processes_json(profile, statistics)},
            {"jvms", jvm_activity_json(selection)},
            {"routes", routes_json(selection)},
            {"functions", functions_json(tree)}};
  json.update(overview_json(selection));
  if (profile.origin == Origin::kWatchDirectory) json["incidents"] = incidents_json(selection);
  if (!view.during.empty()) {
    const DuringSummary summary = summarise_during(selection);
    json["during"] = {{"calls", summary.calls},
                      {"time_ns", summary.time},
                      {"longest_ns", summary.longest},
                      {"gc_pauses_ns", summary.gc_pauses},
                      {"throttled_ns", summary.throttled},
                      {"unread_ns", summary.unread},
                      {"no_known_thread_ns", summary.elsewhere}};
  }
  if (view.reverse) tree = build_call_tree(selection, true);
  json["nodes"] = nodes_json(tree);
  write_json_line(json, out);
  return {};
}

}  // namespace jvmbpf
