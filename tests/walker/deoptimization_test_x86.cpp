// Deoptimisation builds interpreted frames over whatever was on the stack, and fills them in last.
// At no instruction of it may a walk show a method that the finished stack lacks.
//
// To hunt for faults, raise JVMBPF_DEOPTIMIZATIONS and set JVMBPF_STEP_CASES to a folder.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tests/support/temp_dir.h"
#include "tests/support/workloads.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {
namespace {

constexpr std::array<std::string_view, 4> kFirstCallsOfTheStubs{
    "_ZN14Deoptimization13uncommon_trapEP10JavaThreadi",
    "_ZN14Deoptimization13uncommon_trapEP10JavaThreadii",
    "_ZN14Deoptimization17fetch_unroll_infoEP10JavaThread",
    "_ZN14Deoptimization17fetch_unroll_infoEP10JavaThreadi"};

const char* const kCases = std::getenv("JVMBPF_STEP_CASES");

struct Sighting {
  std::uint64_t pc;
  std::vector<std::uint64_t> interpreted;  // Methods, root first.
  std::string replay_case;
};

void add_if_complete(TracedJvm& jvm, std::vector<Sighting>& sightings) {
  const WalkResult walk = jvm.walk();
  Sighting sighting{jvm.registers().pc, {}};
  for (auto frame = walk.frames.rbegin(); frame != walk.frames.rend(); ++frame) {
    if (frame->kind == FRAME_GAP) return;
    if (frame->kind == FRAME_INTERPRETED) sighting.interpreted.push_back(+frame->address);
  }
  if (walk.stop != STOP_ROOT) return;
  if (kCases != nullptr) sighting.replay_case = format_replay_case(jvm.capture());
  sightings.push_back(std::move(sighting));
}

// From the stub's first call into the VM to its return to the interpreter, which comes last.
std::vector<Sighting> step_through_stub(TracedJvm& jvm) {
  const auto is_in = [&](const auto& range) {
    return jvm.registers().pc - range.begin < range.size;
  };
  std::vector<Sighting> sightings;
  while (!is_in(jvm.layout().interpreter)) {
    if (is_in(jvm.layout().code_cache)) {
      jvm.step();
    } else {
      jvm.run_to({jvm.memory().get<std::uint64_t>(jvm.registers().sp).value_or(0)});
    }
    add_if_complete(jvm, sightings);
  }
  return sightings;
}

class Deoptimization : public JdkTest {};

TEST_P(Deoptimization, ShowsNoMethodOfAFrameThatWasThereBefore) {
  const char* wanted = std::getenv("JVMBPF_DEOPTIMIZATIONS");
  const Child child =
      start_ready(java_main(GetParam(), "workloads.Deoptimized",
                            {"-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=500",
                             "-XX:PerMethodRecompilationCutoff=-1", "-XX:CompileCommand=quiet",
                             "-XX:CompileCommand=dontinline,workloads.Deoptimized::change",
                             "-XX:CompileCommand=exclude,workloads.Deoptimized::main",
                             "-XX:CompileCommand=exclude,workloads.Deoptimized::descend"}));
  TracedJvm jvm{child};
  const std::vector<std::uint64_t> entries = jvm.symbols(kFirstCallsOfTheStubs);
  ASSERT_EQ(entries.size(), 2);
  for (int left = wanted != nullptr ? std::stoi(wanted) : 20; left > 0; --left) {
    jvm.run_to(entries);
    const std::vector<Sighting> sightings = step_through_stub(jvm);
    ASSERT_GT(sightings.size(), 10);
    ASSERT_EQ(sightings.back().pc, jvm.registers().pc);
    for (const Sighting& seen : sightings) {
      const auto rest = std::ranges::mismatch(seen.interpreted, sightings.back().interpreted).in1;
      if (rest == seen.interpreted.end()) continue;
      if (kCases != nullptr)
        write_file(fmt::format("{}/{:x}.case", kCases, seen.pc), seen.replay_case);
      FAIL() << seen.pc - sightings.front().pc << " bytes after the stub's first call";
    }
  }
}

ON_EVERY_JDK(Deoptimization, 8);

}  // namespace
}  // namespace jvmbpf::test
