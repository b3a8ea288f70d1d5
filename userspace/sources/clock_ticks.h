#pragma once

#include <memory>

#include "userspace/batch/collector.h"
#include "userspace/system/bpf_programs.h"

namespace jvmbpf {

// Runs `program` on each online CPU's clock, from start() on.
std::unique_ptr<Collector> make_clock_ticks(const bpf_program* program, Nanos period);

}  // namespace jvmbpf
