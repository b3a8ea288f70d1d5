#pragma once

#include "userspace/profile/model.h"

namespace jvmbpf {

// All but the start time and the command line.
RecordingInfo describe_machine();

}  // namespace jvmbpf
