#include "tools/benchmarks/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace jvmbpf::bench {
namespace {

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

void Results::add(const Reading& reading) {
  auto row = std::ranges::find(rows_, reading.row, &Row::name);
  if (row == rows_.end()) row = rows_.insert(row, {reading.row, reading.unit, reading.baseline});
  row->values.push_back(reading.value);
  if (reading.complete_percent) row->complete_percents.push_back(*reading.complete_percent);
}

const Results::Row& Results::find(const std::string& row) const {
  const auto found = std::ranges::find(rows_, row, &Row::name);
  if (found == rows_.end()) throw std::logic_error("nothing was measured for " + row);
  return *found;
}

double Results::median(const std::string& row) const { return median_of(find(row).values); }

// Noise can make a baseline negative, and that must not pass for a met target.
double Results::ratio(const std::string& row) const {
  const double baseline = median(find(row).baseline);
  return baseline > 0 ? median(row) / baseline : NAN;
}

void Results::require_at_most(const std::string& what, double value, double limit) {
  targets_.push_back({what, value, limit});
}

void Results::require_at_most(const std::string& row, double limit) {
  require_at_most(row + ", in " + find(row).unit, median(row), limit);
}

bool Results::all_met() const { return std::ranges::all_of(targets_, &Target::met); }

std::string Results::markdown() const {
  std::string text =
      "| what | median | least to most | ratio | complete stacks |\n|---|---|---|---|---|\n";
  for (const Row& row : rows_) {
    const auto [least, most] = std::ranges::minmax(row.values);
    text += fmt::format(
        "| {} | {:.4g} {} | {:.4g} to {:.4g} | {} | {} |\n", row.name, median(row.name), row.unit,
        least, most,
        row.baseline.empty() ? "" : fmt::format("{:.2f} × {}", ratio(row.name), row.baseline),
        row.complete_percents.empty() ? ""
                                      : fmt::format("{:.2f}%", median_of(row.complete_percents)));
  }
  if (!targets_.empty()) text += '\n';
  for (const Target& target : targets_) {
    text += fmt::format("- **{}**: {} is {:.4g}, and the target is at most {:g}.\n",
                        target.met() ? "met" : "missed", target.what, target.value, target.limit);
  }
  return text;
}

std::string Results::json() const {
  using Json = nlohmann::ordered_json;
  Json all = {{"rows", Json::array()}, {"targets", Json::array()}};
  for (const Row& row : rows_) {
    Json entry = {{"name", row.name},
                  {"unit", row.unit},
                  {"median", median(row.name)},
                  {"values", row.values}};
    if (!row.baseline.empty())
      entry.update({{"baseline", row.baseline}, {"ratio", ratio(row.name)}});
    if (!row.complete_percents.empty())
      entry["complete_percent"] = median_of(row.complete_percents);
    all["rows"].push_back(entry);
  }
  for (const Target& target : targets_) {
    all["targets"].push_back({{"what", target.what},
                              {"value", target.value},
                              {"limit", target.limit},
                              {"met", target.met()}});
  }
  return all.dump();
}

}  // namespace jvmbpf::bench
