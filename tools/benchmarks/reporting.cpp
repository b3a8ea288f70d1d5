// The time and memory that it takes to look at a large recording.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {

void report_speed(Effort effort, Results& results) {
  constexpr int kMillion = 1'000'000;
  const int fewer = effort.quick ? kMillion / 10 : kMillion;
  const int more = 10 * fewer;
  const std::string generator = build_path("tools/benchmarks/large_recording/large_recording");
  const TempDir directory;
  const auto file = [&](int samples) { return directory / fmt::format("{}.data", samples); };
  const auto row = [](const char* cost, int samples) {
    return fmt::format("{} for {} samples", cost, samples);
  };
  for (const int samples : {fewer, more}) {
    write_file(file(samples), output_of({generator, std::to_string(samples)}));
  }

  for (int round = 0; round < effort.rounds(3); ++round) {
    for (const int samples : {fewer, more}) {
      const std::string costs =
          output_of({"time", "-o", "/dev/stdout", "-f", "seconds=%e kilobytes=%M", jvmbpf_program(),
                     "report", file(samples), "-o", directory / "flame.html"});
      const auto baseline = [&](const char* cost) {
        return samples == more ? row(cost, fewer) : "";
      };
      results.add({row("time", samples), sum_after(costs, "seconds="), "s", {}, baseline("time")});
      results.add({row("memory", samples),
                   sum_after(costs, "kilobytes=") * 1024 / kMegabyte,
                   "MB",
                   {},
                   baseline("memory")});
    }
  }
  results.require_at_most(row("time", fewer), 1);
  results.require_at_most(row("memory", fewer), 300);
  for (const char* cost : {"time", "memory"}) {
    results.require_at_most(fmt::format("the growth of {} with ten times the samples", cost),
                            results.ratio(row(cost, more)), 10);
  }
}

// The script repeats its measurements by itself.
void viewer_speed(Effort, Results& results) {
  const auto figures =
      nlohmann::json::parse(output_of({source_path("tools/benchmarks/viewer"), build_path("")}));
  const auto require = [&](const Reading& reading, double limit) {
    results.add(reading);
    results.require_at_most(reading.row, limit);
  };
  require({"the page", figures.at("page_bytes").get<double>() / kMegabyte, "MB"}, 10);
  require({"showing it", figures.at("show_ms").get<double>(), "ms"}, 1500);
  for (const auto& [view, time] : figures.at("redraw_ms").items()) {
    require({"redrawing for " + view, time.get<double>(), "ms"}, 100);
  }
}

}  // namespace jvmbpf::bench
