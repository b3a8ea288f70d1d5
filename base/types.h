#pragma once

#include <cstdint>
#include <type_traits>

namespace jvmbpf {

enum class VirtAddr : std::uint64_t {};    // In the profiled process, or in the kernel.
enum class FileOffset : std::uint64_t {};  // In the mapped file.
enum class ElfAddr : std::uint64_t {};     // As the ELF file's own symbols and tables count.
enum class Pid : std::uint32_t {};         // A process or thread, in jvmbpf's PID namespace.

// A duration, or a time on CLOCK_MONOTONIC, which BPF, perf and the agent share.
using Nanos = std::int64_t;
constexpr Nanos kMicrosecond = 1'000;
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSecond = 1'000'000'000;

template <typename Enum>
constexpr std::underlying_type_t<Enum> raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

}  // namespace jvmbpf
