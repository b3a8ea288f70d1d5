// The recorder's time and memory with ten times as much of one thing.
#include <fmt/core.h>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

using Scene = std::vector<Child>;

Scene scene_of(const Command& workload) {
  Scene scene;
  scene.push_back(start_ready(workload));
  return scene;
}

Scene many_processes(int count, const TempDir&) {
  Scene scene;
  for (int i = 0; i < count; ++i) {
    scene.push_back(start_ready({"sh", "-c", "echo ready; while sleep 0.5; do :; done"}));
  }
  scene.push_back(start_ready(native_workload("spin")));
  return scene;
}

// Each function has a symbol and unwind rows, and is called. Assembly builds quickly at any size.
Scene many_functions(int count, const TempDir& directory) {
  std::string functions;
  std::string calls;
  for (int i = 0; i < count; ++i) {
    functions += fmt::format(
        ".type f{0},@function; f{0}: .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; pop "
        "%rbx\n"
        ".cfi_adjust_cfa_offset -8; ret; .cfi_endproc; .size f{0},.-f{0}\n",
        i);
    calls += fmt::format("call f{}\n", i);
  }
  const std::string assembly = directory.write(
      "large.s", functions + ".globl all; .type all,@function; all: .cfi_startproc\n" + calls +
                     "ret; .cfi_endproc; .size all,.-all; .section .note.GNU-stack\n");
  const std::string main = directory.write("main.c", R"(#include <unistd.h>
    void all(void);
    int main(void) { write(1, "ready\n", 6); for (;;) all(); })");
  output_of({"cc", "-o", directory / "large", main, assembly});
  return scene_of({directory / "large"});
}

struct Dimension {
  const char* things;
  int fewer;
  Scene (*set_up)(int count, const TempDir& directory);
};

constexpr Dimension kDimensions[] = {
    {"processes", 30, many_processes},
    {"threads", 100, [](int count, const TempDir&) { return scene_of(crowd_command(count, 10)); }},
    {"classes", 1000, [](int count, const TempDir&) { return scene_of(crowd_command(1, count)); }},
    {"functions in a binary", 30'000, many_functions}};

}  // namespace

void scaling(Effort effort, Results& results) {
  for (const Dimension& dimension : kDimensions) {
    const int more = 10 * dimension.fewer;
    const auto row = [&](const char* cost, int count) {
      return fmt::format("{} with {} {}", cost, count, dimension.things);
    };
    for (int round = 0; round < effort.rounds(3); ++round) {
      for (const int count : {dimension.fewer, more}) {
        const TempDir directory;
        const Scene scene = dimension.set_up(count, directory);
        Recorder recorder{{"-a", "-F", "997"}};
        pause_for(effort.seconds(5, 1));
        recorder.stop();
        const RecordingFacts facts = recorder.facts();
        const auto baseline = [&](const char* cost) {
          return count == more ? row(cost, dimension.fewer) : "";
        };
        results.add(
            {row("CPU", count), facts.cpu_s, "s", complete_percent(facts), baseline("CPU")});
        results.add({row("memory", count),
                     (facts.peak_rss_bytes + facts.bpf_map_bytes) / kMegabyte,
                     "MB",
                     {},
                     baseline("memory")});
      }
    }
    for (const char* cost : {"CPU", "memory"}) {
      results.require_at_most(
          fmt::format("the growth of {} with ten times the {}", cost, dimension.things),
          results.ratio(row(cost, more)), 10);
    }
  }
}

}  // namespace jvmbpf::bench
