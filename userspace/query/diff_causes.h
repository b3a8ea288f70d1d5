#pragma once

#include "userspace/query/diff_noise.h"

namespace jvmbpf {

// The code that explains what changed beyond noise, or else the few differences that come nearest.
std::vector<Diff::Cause> find_causes(PairedTree tree, const NoiseModel& noise, const Diff& diff);

}  // namespace jvmbpf
