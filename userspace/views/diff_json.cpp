#include <nlohmann/json.hpp>

#include "base/units.h"
#include "userspace/views/format_table.h"
#include "userspace/views/json_text.h"

namespace jvmbpf {
namespace {

nlohmann::ordered_json side_json(const Diff::Side& side) {
  return {{"input", side.label},       {"duration_s", to_seconds(side.duration)},
          {"samples", side.samples},   {"total", side.total},
          {"requests", side.requests}, {"whole_run", side.is_whole_run}};
}

nlohmann::ordered_json change_json(const Diff& diff, const Diff::Change& change) {
  const auto relative = diff.relative(change);
  return {{"before", change.value.before},
          {"after", change.value.after},
          {"rate_change", change.rate},
          {"rate_significant", change.rate_significant},
          {"share_change", change.share},
          {"share_significant", change.share_significant},
          {"relative_change", relative ? nlohmann::ordered_json(*relative) : nullptr}};
}

}  // namespace

Result<void> write_json_diff(const Diff& diff, Output& out) {
  using List = nlohmann::ordered_json;
  const auto name_of = [&](std::uint32_t name) {
    return name == 0 ? List{} : List(diff.names[name].text);
  };
  List causes = List::array(), inlined = List::array(), functions = List::array();
  for (const Diff::Cause& cause : diff.causes) {
    if (!cause.change.rate_significant) continue;
    causes.push_back({{"name", name_of(cause.name)},
                      {"callee", name_of(cause.callee)},
                      {"caller", name_of(cause.caller)},
                      {"change", change_json(diff, cause.change)}});
  }
  for (const Diff::Inlined& each : diff.inlined) {
    inlined.push_back({{"name", name_of(each.name)}, {"into", name_of(each.into)}});
  }
  for (const Diff::Function& function : diff.functions) {
    functions.push_back({{"name", name_of(function.name)},
                         {"self", change_json(diff, function.self)},
                         {"total", change_json(diff, function.total)}});
  }
  write_json_line({{"event", diff.event},
                   {"unit", diff.unit},
                   {"per", per_name(diff.per)},
                   {"rate_unit", diff.rate_unit},
                   {"before", side_json(diff.before)},
                   {"after", side_json(diff.after)},
                   {"overall", change_json(diff, diff.overall)},
                   {"sampling_noise", diff.sampling_noise},
                   {"worst_regression", worst_regression(diff)},
                   {"changes", diff.changes},
                   {"causes", std::move(causes)},
                   {"inlined", std::move(inlined)},
                   {"functions", std::move(functions)}},
                  out);
  return {};
}

}  // namespace jvmbpf
