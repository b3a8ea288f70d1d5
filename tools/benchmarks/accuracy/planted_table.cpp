// Each profiler in turn, on a JVM that was warm before any of them came.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/planted.h"
#include "tests/support/recorder.h"
#include "tools/benchmarks/accuracy/tables.h"

namespace jvmbpf::test {
namespace {

constexpr Nanos kProfiledTime = 400 * kMillisecond;
constexpr int kHertz = 4999;

Stacks profile_with_jvmbpf(const Child& jvm) {
  return record_cpu_time(jvm, kProfiledTime, {"-F", std::to_string(kHertz)}).stacks();
}

Stacks profile_by_next_pc_desc(const Child& jvm) {
  ::setenv("JVMBPF_NEXT_PC_DESC", "1", 1);
  Stacks stacks = profile_with_jvmbpf(jvm);
  ::unsetenv("JVMBPF_NEXT_PC_DESC");
  return stacks;
}

Stacks profile_with_asprof(const Child& jvm) {
  const TempDir directory;
  const std::string file = directory / "async.folded";
  output_of(
      {"asprof", "start", "-e", "cpu", "-i", std::to_string(kSecond / kHertz), jvm.pid_text()});
  jvm.wait_for_cpu(kProfiledTime);
  output_of({"asprof", "stop", "-o", "collapsed", "-f", file, jvm.pid_text()});
  return Stacks::parse(must(read_file(file, std::size_t{1} << 30)));
}

struct PlantedColumn {
  const char* title;
  Stacks (*profile)(const Child&);
  std::vector<double> heavy{}, cheap{};  // By JDK.
};

std::string range_of(const std::vector<double>& shares) {
  const auto [least, most] = std::ranges::minmax(shares);
  const std::string from = fmt::format("{:.0f}", least), to = fmt::format("{:.0f}", most);
  return from == to ? from : from + "–" + to;
}

}  // namespace

bool print_planted_table(const std::vector<Jdk>& jdks, const std::vector<std::string>& cases,
                         const Command& flags) {
  std::vector<PlantedColumn> profilers = {{"jvmbpf", profile_with_jvmbpf},
                                          {"next PcDesc", profile_by_next_pc_desc}};
  if (on_path("asprof")) profilers.push_back({"async-profiler", profile_with_asprof});
  std::string rule = "|---|";
  fmt::print("| case |");
  for (const PlantedColumn& column : profilers) {
    fmt::print(" {}: heavy | cheap |", column.title);
    rule += "---|---|";
  }
  fmt::print("\n{}\n", rule);

  std::vector<std::string> missed;
  for (const std::string& name : cases) {
    std::vector<PlantedColumn> columns = profilers;
    for (const Jdk& jdk : jdks) {
      const Child jvm = start_ready(planted(jdk, name, flags));
      for (PlantedColumn& column : columns) {
        const PlantedShares shares{column.profile(jvm)};
        column.heavy.push_back(percent(shares.heavy, shares.all));
        column.cheap.push_back(percent(shares.cheap, shares.all));
      }
      const bool is_met = (columns[0].heavy.back() >= kLeastInHeavy || !has_check_or_load(name)) &&
                          columns[0].cheap.back() <= kMostInCheap;
      if (!is_met) missed.push_back(fmt::format("{} on JDK {}", name, jdk.major));
    }
    fmt::print("| `{}` |", name);
    for (const PlantedColumn& column : columns) {
      fmt::print(" {} | {} |", range_of(column.heavy), range_of(column.cheap));
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
  if (!missed.empty()) fmt::print("\nMissed: {}.\n", fmt::join(missed, ", "));
  fmt::print("\n");
  return missed.empty();
}

}  // namespace jvmbpf::test
