#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "bpf/unwind/abi.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "tests/support/child.h"

namespace jvmbpf::test {

// Takes that many samples of one thread, and visits those in the body of a compiled method.
void sample_compiled_code(const Child& child, const RunningJvm& jvm, const std::string& thread,
                          int samples, const std::function<void(const raw_frame&)>& visit);

}  // namespace jvmbpf::test
