#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace jvmbpf {

// The first and last bytecode of each outermost `synchronized` block, as javac lays those out.
using SynchronizedBlocks = std::vector<std::pair<std::uint16_t, std::uint16_t>>;
SynchronizedBlocks find_synchronized_blocks(std::string_view bytecodes);

}  // namespace jvmbpf
