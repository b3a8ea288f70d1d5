#include "userspace/views/overview_formats.h"

#include <fmt/core.h>

#include <cctype>

#include "base/units.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

std::string line_and_callee(const OwnMethod& method) {
  constexpr std::size_t kWidth = 70;
  const std::string caller =
      method.name + (method.line == 0 ? "" : fmt::format(":{}", method.line));
  std::string_view callee = method.callee;
  if (caller.size() + callee.size() > kWidth) {  // A Java package goes first.
    const std::size_t type = callee.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.");
    if (type != std::string_view::npos && type > 0 && callee[type - 1] == '.' &&
        std::isupper(static_cast<unsigned char>(callee[type])) != 0)
      callee.remove_prefix(type);
  }
  return fmt::format("{} -> {}", caller, callee.empty() ? "itself" : callee);
}

}  // namespace

std::string own_code_table(const Overview& overview, std::size_t limit) {
  const Selection& selection = overview.busy;
  const std::vector<OwnMethod> methods = telling_methods(overview.methods(), limit);
  if (methods.empty()) return "";
  const std::string host{overview.own.host()};
  std::vector<std::vector<std::string>> rows{
      {"total", "", "own",
       (host.empty() ? "your code" : host + ", for want of code of yours (--mine)") +
           " -> where most of it goes"}};
  for (const OwnMethod& method : methods) {
    rows.push_back(
        {format_percent(method.total, selection.total), format_value(method.total, selection.unit),
         format_percent(method.own, selection.total),
         line_and_callee(method) + " " + format_percent(method.in_callee, selection.total)});
  }
  return format_table(rows);
}

std::string idle_line(const Selection& selection, const Overview& overview) {
  if (overview.idle == 0) return "";
  return fmt::format(
      "Threads wait for work in {} of it. The shares of code and pools are of the other {}.\n",
      format_percent(overview.idle, selection.total),
      format_value(overview.busy.total, selection.unit));
}

std::string waits_table(const Overview& overview) {
  constexpr std::size_t kShown = 8;
  std::vector<Group<std::string>> rows;
  for (const NamedWait& wait : overview.waits())
    rows.push_back({.key = describe(wait), .value = wait.value});
  return groups_table(overview.busy, "waits for", rows, kShown);
}

std::string groups_table(const Selection& selection, const std::string& title,
                         const std::vector<Group<std::string>>& groups, std::size_t limit) {
  if (groups.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"share", "", title}};
  for (const auto& group : std::span{groups}.first(std::min(groups.size(), limit))) {
    rows.push_back({format_percent(group.value, selection.total),
                    format_value(group.value, selection.unit), group.key});
  }
  return format_table(rows) + rest_line(groups.size(), limit);
}

nlohmann::ordered_json overview_json(const Selection& selection) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](std::string_view text) { return text.empty() ? Json{} : Json(text); };
  const auto list_of = [](const std::vector<Group<std::string>>& groups) {
    Json list = Json::array();
    for (const auto& group : groups) list.push_back({{"name", group.key}, {"total", group.value}});
    return list;
  };
  const Overview overview{selection};
  Json methods = Json::array(), waits = Json::array();
  for (const OwnMethod& method : overview.methods()) {
    methods.push_back({{"name", method.name},
                       {"total", method.total},
                       {"own", method.own},
                       {"line", method.line == 0 ? Json{} : Json(method.line)},
                       {"callee", or_null(method.callee)},
                       {"in_callee", method.in_callee}});
  }
  for (const NamedWait& wait : overview.waits()) {
    waits.push_back({{"waits_for", wait.waits_for},
                     {"ended_by", or_null(wait.ended_by)},
                     {"site", or_null(wait.site)},
                     {"total", wait.value}});
  }
  return {{"idle", overview.idle},
          {"own_package", or_null(overview.own.host())},
          {"own_code", std::move(methods)},
          {"waits", std::move(waits)},
          {"pools", list_of(overview.pools())},
          {"entries", list_of(overview.entries())},
          {"packages", list_of(overview.packages())}};
}

}  // namespace jvmbpf
