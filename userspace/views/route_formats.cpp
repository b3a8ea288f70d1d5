#include "userspace/views/route_formats.h"

#include <algorithm>

#include "base/units.h"
#include "userspace/query/route_table.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {

std::string routes_text(const Selection& selection) {
  constexpr std::size_t kShown = 20;
  const std::vector<RouteTotals> routes = route_totals(selection);
  if (routes.empty()) return "";
  const auto differs = [&](const RouteTotals& each) { return each.process != routes[0].process; };
  const bool has_several_processes = std::ranges::any_of(routes, differs);
  const auto shown = std::span{routes}.first(std::min(routes.size(), kShown));
  std::vector<std::vector<std::string>> rows(shown.size() + 1);
  const auto add_column = [&](const char* title, const auto& cell_of) {
    if (std::ranges::all_of(shown, &std::string::empty, cell_of)) return;
    rows[0].emplace_back(title);
    for (std::size_t i = 0; i < shown.size(); ++i) rows[i + 1].push_back(cell_of(shown[i]));
  };
  const auto add_values = [&](const char* title, auto member, const char* unit) {
    add_column(title, [&](const RouteTotals& route) {
      const auto& value = route.*member;
      return value ? format_value(static_cast<std::uint64_t>(*value), unit) : "";
    });
  };
  add_column("requests", [](const RouteTotals& route) {
    return route.count > 0 ? format_count(route.count) : "";
  });
  add_values("p50", &RouteTotals::p50, "ns");
  add_values("p99", &RouteTotals::p99, "ns");
  add_column("in all", [](const RouteTotals& route) {
    return route.count > 0 ? format_duration(route.time) : "";
  });
  add_values("unread", &RouteTotals::unread, "ns");
  add_values("CPU", &RouteTotals::cpu, "ns");
  add_values("waiting", &RouteTotals::waiting, "ns");
  add_values("allocated", &RouteTotals::allocated, "bytes");
  add_column("route", [&](const RouteTotals& route) {
    const Process& process = selection.profile.processes[raw(route.process)];
    return has_several_processes ? route.route + " in " + process_label(process) : route.route;
  });
  const auto http =
      std::ranges::find(selection.profile.events, Quantity::kRequestTime, &Event::quantity);
  return (http->sees_only.empty() ? ""
                                  : wrap("Of the requests, only ", http->sees_only + " count:")) +
         format_table(rows) + rest_line(routes.size(), kShown);
}

nlohmann::ordered_json routes_json(const Selection& selection) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json{}; };
  Json list = Json::array();
  for (const RouteTotals& route : route_totals(selection)) {
    list.push_back({{"route", route.route},
                    {"pid", raw(selection.profile.processes[raw(route.process)].pid)},
                    {"count", route.count},
                    {"total_ns", route.time},
                    {"p50_ns", or_null(route.p50)},
                    {"p99_ns", or_null(route.p99)},
                    {"unread_ns", or_null(route.unread)},
                    {"cpu_ns", or_null(route.cpu)},
                    {"waiting_ns", or_null(route.waiting)},
                    {"allocated_bytes", or_null(route.allocated)}});
  }
  return list;
}

}  // namespace jvmbpf
