#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/types.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "userspace/runtimes/hotspot/policy.h"

namespace jvmbpf {

// What reading a JVM shows, with nothing written or sent to it.
struct JvmExamination {
  JvmDescription description;
  JvmFacts facts;
  std::string layout_problem;    // Why `facts.layout_known` is false.
  bool has_full_record = false;  // DebugNonSafepoints is on.
};

// Nothing if the process holds no JVM. The error's code is EAGAIN for one that is still starting.
Result<std::optional<JvmExamination>> examine_jvm(Pid pid);

}  // namespace jvmbpf
