#pragma once

#include <cstdint>

namespace jvmbpf::agent {

// Makes a counter look random. The high bits are the best.
constexpr std::uint64_t scramble(std::uint64_t number) {
  std::uint64_t bits = number * 0x9e37'79b9'7f4a'7c15;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32)) * 0xd6e8'feb8'6659'fd93;
  return bits;
}

}  // namespace jvmbpf::agent
