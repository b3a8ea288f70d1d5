#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "userspace/views/format_table.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

std::string rate_text(const Diff& diff, double rate) {
  if (diff.unit == "ns" && diff.rate_unit != diff.unit) return fmt::format("{:.3f}", rate);
  if (diff.rate_unit == "count/s" && rate < 100) return fmt::format("{:.1f}", rate);
  if (diff.rate_unit == "count" && rate < 1000) return fmt::format("{:g}", rate);
  return format_value(std::llround(rate), diff.unit);
}

std::string rate_text(const Diff& diff, const Diff::Side& side, std::uint64_t value) {
  return rate_text(diff, static_cast<double>(value) * side.rate_per_value);
}

std::string side_line(std::string_view prefix, const Diff& diff, const Diff::Side& side) {
  std::string text = side.label + ": " + counted(side.samples, "sample");
  if (side.duration > 0) text += " over " + format_duration(side.duration);
  if (diff.rate_unit != diff.unit) {
    text += fmt::format(", {} {}", rate_text(diff, side, side.total), diff.rate_unit);
  }
  return wrap(prefix, text);
}

std::string overall_line(const Diff& diff) {
  const double was = static_cast<double>(diff.before.total) * diff.before.rate_per_value;
  return fmt::format("Change  {}, {} sampling noise\n",
                     was > 0 ? fmt::format("{:+.1f}%", 100 * diff.overall.rate / was) : "all new",
                     diff.overall.rate_significant ? "beyond" : "within");
}

std::vector<std::string> change_row(const Diff& diff, const Diff::Change& change,
                                    const std::string& name) {
  const auto mark = [](bool significant) { return significant ? " *" : "  "; };
  return {rate_text(diff, diff.before, change.value.before),
          rate_text(diff, diff.after, change.value.after),
          (change.rate < 0 ? "-" : "+") + rate_text(diff, std::abs(change.rate)) +
              mark(change.rate_significant),
          format_percent(change.value.before, diff.before.total),
          format_percent(change.value.after, diff.after.total),
          fmt::format("{:+.1f}{}", 100 * change.share, mark(change.share_significant)),
          name};
}

void write_changes(const Diff& diff, std::string_view title,
                   const std::vector<Diff::Function>& functions, Diff::Change Diff::Function::*part,
                   std::size_t limit, Output& out) {
  if (functions.empty()) return;
  std::vector<std::vector<std::string>> rows{
      {"before", "after", diff.rate_unit + "  ", "before", "after", "points  ", "function"}};
  for (const auto& function : std::span{functions}.first(std::min(functions.size(), limit))) {
    rows.push_back(change_row(diff, function.*part, diff.names[function.name].text));
  }
  out.print("\n{}\n{}{}", title, format_table(rows), rest_line(functions.size(), limit));
}

}  // namespace

Result<void> write_text_diff(const Diff& diff, Output& out) {
  constexpr std::size_t kSelfRows = 25;
  constexpr std::size_t kTotalRows = 10;
  out.write(side_line("Before  ", diff, diff.before) + side_line("After   ", diff, diff.after) +
            overall_line(diff));
  if (!diff.changes.empty()) out.write("\n");
  for (const std::string& change : diff.changes) out.write(wrap("", change));

  std::vector<Diff::Function> selves, callers;
  bool any_significant = diff.overall.rate_significant;
  for (const Diff::Function& function : diff.functions) {
    if (function.self.value.before + function.self.value.after > 0) selves.push_back(function);
    if (function.total.significant() && !function.self.significant()) callers.push_back(function);
    any_significant |= function.self.significant() || function.total.significant();
  }
  // By share, or the roots, which grow with everything, would fill the table.
  std::ranges::stable_sort(callers, std::greater{},
                           [](const Diff::Function& each) { return std::abs(each.total.share); });
  write_changes(diff, "In the function itself", selves, &Diff::Function::self, kSelfRows, out);
  write_changes(diff, "With what it calls", callers, &Diff::Function::total, kTotalRows, out);
  out.write(any_significant ? "\n* Beyond sampling noise. Changes without it may be chance.\n"
                            : "\nNo change is beyond sampling noise.\n");
  return {};
}

}  // namespace jvmbpf
