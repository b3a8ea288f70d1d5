#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tests/stress/plan.h"
#include "tests/stress/stressed_jvm.h"

namespace jvmbpf::stress {

// What a run really did, so that one which tested nothing can't pass for a good one.
using Tally = std::map<std::string, std::int64_t>;

// Runs the recorders to their ends. Throws if the JVM is harmed or anything is left behind.
void run_cycle(const CyclePlan& plan, StressedJvm& jvm, Tally& tally);

}  // namespace jvmbpf::stress
