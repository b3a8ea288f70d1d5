#pragma once

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// Fails if the view asks for what another profiler's file doesn't tell, such as a sample's time.
Result<void> check_import_tells(const Import& import, const View& view);

}  // namespace jvmbpf
