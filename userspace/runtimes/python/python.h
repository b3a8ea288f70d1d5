#pragma once

#include "base/frame_table.h"
#include "userspace/runtimes/runtime.h"

namespace jvmbpf {

// CPython, read from outside. `frames` must outlive the result.
RuntimeKind python_runtime(FrameTable& frames);

}  // namespace jvmbpf
