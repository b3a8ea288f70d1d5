#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/support/jdk.h"

// All that is left to chance, drawn from a seed.
namespace jvmbpf::stress {

using test::Command;

struct Configuration {
  test::Jdk jdk;
  std::string name;  // "jdk17/G1"
  Command flags;
};

// Those that start here and whose name contains `part`. The JDKs take turns.
std::vector<Configuration> configurations(const std::string& part, std::uint64_t seed);

enum class Moment : std::uint8_t { kLoading, kAttaching, kRecording };

struct RecorderPlan {
  Command arguments;
  bool whole_namespace = false;
  bool without_root = false;
  Moment moment = Moment::kRecording;
  bool needs_agent = false;  // Then it is recording only once that is on.
  // From the start of that moment to the signal. While recording, in the JVM's CPU time.
  Nanos delay = 0;
  Nanos frozen = 0;  // For how long it is stopped just before.
  int signal = 0;
};

struct CyclePlan {
  std::vector<RecorderPlan> recorders;
  bool toggles_flight_recorder = false;
  bool jvm_exits_first = false;
};

struct JvmPlan {
  bool runs_as_nobody = false;
  std::vector<CyclePlan> cycles;
};

JvmPlan draw_plan(const test::Jdk& jdk, int cycles, std::mt19937_64 random);

std::string describe(const CyclePlan& cycle);

}  // namespace jvmbpf::stress
