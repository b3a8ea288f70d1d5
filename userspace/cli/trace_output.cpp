#include "userspace/cli/trace_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/query/frame_name.h"
#include "userspace/views/json_text.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

struct NamedPercentile {
  const char* label;
  const char* key;
  double share;
};
constexpr std::array<NamedPercentile, 6> kPercentiles{{{"min", "min_ns", 0},
                                                       {"median", "p50_ns", 0.5},
                                                       {"p90", "p90_ns", 0.9},
                                                       {"p99", "p99_ns", 0.99},
                                                       {"p99.9", "p999_ns", 0.999},
                                                       {"max", "max_ns", 1}}};

std::string method_label(const MethodTimes& method) {
  const Frame frame{method.name, "", "", method.descriptor, 0, FrameKind::kInterpreted};
  return printable(display_name(frame, {.signatures = true}));
}

std::string percentile_table(const MethodTimes& method) {
  std::vector<std::vector<std::string>> rows{{"calls"}};
  for (const NamedPercentile& each : kPercentiles) rows.front().emplace_back(each.label);
  rows.front().emplace_back("which");
  const auto add = [&](const CallHistogram& calls, const char* which) {
    if (calls.count() == 0) return;
    rows.push_back({format_count(calls.count())});
    for (const NamedPercentile& each : kPercentiles) {
      rows.back().push_back(format_duration(calls.percentile(each.share)));
    }
    rows.back().emplace_back(which);
  };
  add(method.calls, "all");
  if (method.compiled) {
    add(method.before_compiled, "before it was compiled again");
    add(method.calls.since(method.before_compiled), "after");
  }
  return format_table(rows);
}

std::string histogram_bars(const CallHistogram& calls) {
  constexpr double kWidth = 40;
  auto counts = calls.by_power_of_two();
  std::uint64_t most = 0;
  for (const auto& [from, count] : counts) most = std::max(most, count);
  std::vector<std::vector<std::string>> rows{{"from", "calls", ""}};
  for (Nanos from = counts.begin()->first; from <= counts.rbegin()->first; from *= 2) {
    const auto length = static_cast<std::size_t>(std::ceil(kWidth * ratio(counts[from], most)));
    rows.push_back({format_duration(from), format_count(counts[from]), std::string(length, '#')});
  }
  return format_table(rows);
}

nlohmann::ordered_json percentiles_json(const CallHistogram& calls) {
  nlohmann::ordered_json json{{"count", calls.count()}};
  for (const NamedPercentile& each : kPercentiles) json[each.key] = calls.percentile(each.share);
  return json;
}

}  // namespace

void write_trace_text(std::span<const MethodTimes> methods, Nanos duration, Output& out) {
  std::size_t uncalled = 0;
  for (const MethodTimes& method : methods) {
    const std::uint64_t count = method.calls.count();
    uncalled += count == 0 && method.probed ? 1 : 0;
    if (count == 0) continue;
    out.print("{} in JVM {}\n", method_label(method), raw(method.pid));
    out.write(wrap(
        "  ",
        fmt::format("{} in {}, {} ended by an exception. Total {}, mean {}. The probe {}.",
                    counted(count, "call"), format_duration(duration), format_count(method.thrown),
                    format_value(method.time, "ns"), format_value(method.time / count, "ns"),
                    method.probe_cost == 0
                        ? "was not yet measured"
                        : "adds " + format_duration(method.probe_cost) + " to each")));
    out.print("\n{}\n{}", percentile_table(method), histogram_bars(method.calls));
    for (const std::string& warning : method.warnings())
      out.write(wrap("  Warning: ", warning + "."));
    out.write("\n");
  }
  if (uncalled > 0) {
    out.print("No call ended in {} with a probe, in {}.\n", counted(uncalled, "method"),
              format_duration(duration));
  }
}

void write_trace_json(std::span<const MethodTimes> methods, Nanos duration, Output& out) {
  auto list = nlohmann::ordered_json::array();
  for (const MethodTimes& method : methods) {
    nlohmann::ordered_json json{{"pid", raw(method.pid)},
                                {"method", to_valid_utf8(method.name)},
                                {"descriptor", to_valid_utf8(method.descriptor)}};
    if (!method.probed) json["problem"] = to_valid_utf8(method.problem);
    json.update(percentiles_json(method.calls));
    json["exceptions"] = method.thrown;
    json["total_ns"] = method.time;
    json["probe_cost_ns"] = method.probe_cost;
    json["too_short"] = method.too_short();
    json["compiled"] = method.compiled;
    json["before_compiled"] = percentiles_json(method.before_compiled);
    json["after_compiled"] = percentiles_json(method.calls.since(method.before_compiled));
    json["warnings"] = method.warnings();
    json["histogram"] = nlohmann::ordered_json::array();
    for (const auto& [from, count] : method.calls.by_power_of_two()) {
      json["histogram"].push_back({{"from_ns", from}, {"to_ns", 2 * from}, {"count", count}});
    }
    list.push_back(std::move(json));
  }
  write_json_line({{"duration_s", to_seconds(duration)}, {"methods", std::move(list)}}, out);
}

std::string trace_interval_lines(std::span<const MethodTimes> methods,
                                 std::span<const MethodTimes> earlier, Nanos elapsed) {
  constexpr int kMostLines = 5;
  std::string text;
  int lines = 0;
  for (const MethodTimes& method : methods) {
    const auto before = std::ranges::find_if(earlier, [&](const MethodTimes& each) {
      return each.pid == method.pid && each.slot == method.slot;
    });
    const CallHistogram calls =
        before == earlier.end() ? method.calls : method.calls.since(before->calls);
    if (calls.count() == 0 || ++lines > kMostLines) continue;
    text +=
        fmt::format("{:5.1f} s {:>17}  median {:>8}  p99 {:>8}  max {:>8}  {}{}\n",
                    to_seconds(elapsed), counted(calls.count(), "call"),
                    format_duration(calls.percentile(0.5)), format_duration(calls.percentile(0.99)),
                    format_duration(calls.percentile(1)), printable(method.name),
                    method.compiled || !method.compilations_seen ? "" : " (not compiled yet)");
  }
  return text;
}

}  // namespace jvmbpf
