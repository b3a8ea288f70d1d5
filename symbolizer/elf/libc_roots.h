#pragma once

#include <span>

#include "base/frame_table.h"

namespace jvmbpf {

bool is_musl(std::string_view path);

// A stripped libc has no names for the functions that call `main` and start a thread, and they are
// in every stack. Their place tells what they are. `stack` is complete, and leaf first.
void name_libc_roots(std::span<FrameId> stack, FrameTable& frames);

}  // namespace jvmbpf
