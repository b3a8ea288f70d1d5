// tools/stress: starts, stops and kills recorders on JVMs that check their own results.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "tests/stress/cycle.h"
#include "tests/stress/leftovers.h"
#include "tests/stress/sandbox.h"
#include "tests/support/paths.h"

namespace jvmbpf::stress {
namespace {

constexpr const char* kStressUsage = R"(Usage: sudo tools/stress [OPTION...]
  --cycles N     how many, in all (default 1000)
  --per-jvm N    how many before the next JDK or collector (default 10)
  --seed S       decides what each cycle does (default 1)
  --only TEXT    only configurations with that in their name, such as jdk17 or jdk21/G1
  --program FILE the jvmbpf to test, in place of the one just built
)";

struct StressOptions {
  int cycles = 1000;
  int per_jvm = 10;
  std::uint64_t seed = 1;
  std::string only;
  std::string program = test::jvmbpf_program();
};

template <typename T>
bool parse_whole(const std::string& text, T& value) {
  std::istringstream stream{text};
  return stream >> value && stream.eof();
}

std::optional<StressOptions> parse_stress_options(const Command& words) {
  StressOptions options;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (i + 1 == words.size()) return std::nullopt;
    const std::string& name = words[i];
    const std::string& value = words[i + 1];
    if (name == "--only") {
      options.only = value;
    } else if (name == "--program") {
      options.program = value;
    } else if (!(name == "--cycles" && parse_whole(value, options.cycles)) &&
               !(name == "--per-jvm" && parse_whole(value, options.per_jvm)) &&
               !(name == "--seed" && parse_whole(value, options.seed))) {
      return std::nullopt;
    }
  }
  if (options.cycles <= 0 || options.per_jvm <= 0) return std::nullopt;
  return options;
}

// False at the first fault, which is printed. The JVM is then of no more use.
bool stress_one_jvm(const Configuration& configuration, const JvmPlan& plan, Tally& tally) {
  std::string stage = "its start";
  try {
    StressedJvm jvm{configuration, plan.runs_as_nobody};
    for (const CyclePlan& cycle : plan.cycles) {
      // ZGC unloads classes from JDK 12 on.
      if (&cycle == &plan.cycles.back() && configuration.name != "jdk11/Z") {
        stage = "unloading classes";
        jvm.expect_unloading();
      }
      stage = fmt::format("cycle {}\n{}", &cycle - plan.cycles.data() + 1, describe(cycle));
      run_cycle(cycle, jvm, tally);
      ++tally["cycles on " + configuration.name];
    }
    if (jvm.process().running()) jvm.begin_exit();
    jvm.expect_clean_exit();
    return true;
  } catch (const std::exception& fault) {
    fmt::print("FAILED on {}, in {}\n{}\n", configuration.name, stage, fault.what());
    return false;
  }
}

int run_stress(const StressOptions& options) {
  const std::vector<Configuration> all = configurations(options.only, options.seed);
  if (all.empty()) throw std::runtime_error("no JDK and collector here is named " + options.only);
  Tally tally;
  int failures = 0;
  std::size_t jvms = 0;
  for (int done = 0; done < options.cycles; ++jvms) {
    const Configuration& configuration = all[jvms % all.size()];
    const int cycles = std::min(options.per_jvm, options.cycles - done);
    const JvmPlan plan =
        draw_plan(configuration.jdk, cycles, std::mt19937_64{options.seed << 20 | jvms});
    done += cycles;
    if (stress_one_jvm(configuration, plan, tally)) {
      fmt::print("{:5} {}\n", done, configuration.name);
    } else {
      ++failures;  // What it left must not fail the next JVM too.
      for (const std::string& file : files_left()) std::filesystem::remove_all(file);
    }
    std::fflush(stdout);
  }
  for (const auto& [what, count] : tally) fmt::print("{:10} {}\n", count, what);
  fmt::print("{} of {} JVMs failed, with seed {}\n", failures, jvms, options.seed);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace jvmbpf::stress

int main(int argc, char** argv) try {
  using namespace jvmbpf::stress;
  const Command words{argv + 1, argv + argc};
  const auto options = parse_stress_options(words);
  if (!options) {
    std::fputs(kStressUsage, stderr);
    return 2;
  }
  return is_in_sandbox() ? run_stress(*options) : run_in_sandbox(options->program, words);
} catch (const std::exception& fault) {
  fmt::print(stderr, "stress: {}\n", fault.what());
  return 1;
}
