#pragma once

#include "userspace/query/diff_noise.h"

namespace jvmbpf {

// Where a function is inlined on one side and the recording can't tell, its time and its callees
// are its caller's there. This finds what has only moved like that, takes the function out from
// under that caller on both sides, and adds it to `diff.inlined`.
PairedTree even_out_inlining(PairedTree tree, const NoiseModel& noise, Diff& diff);

}  // namespace jvmbpf
