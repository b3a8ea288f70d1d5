#pragma once

#include <cstdint>

namespace jvmbpf {

// About how much memory the calling thread has ever added to FrameTables.
std::uint64_t frame_bytes_added_by_this_thread();

}  // namespace jvmbpf
