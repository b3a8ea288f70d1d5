// The records of kTimers and kSpans.
#pragma once

#include <cstdint>

#include "bpf/unwind/architecture.h"

namespace jvmbpf::channel {

constexpr std::uint32_t kMaxTickStack = 64 << 10;
// A leaf function may keep registers in the 128 bytes under sp, and the walker reads 128 more.
constexpr std::uint32_t kUnderSp = 256;
constexpr std::int64_t kFirstTickUnit = 16'000;  // Nanoseconds.

// A thread's CPU timer has expired. The Answer of the same signal comes before it. The top of
// the stack may follow, from kUnderSp below sp.
struct Tick {
  std::int64_t time;  // On the clock of Answer::time.
  std::uint32_t tid;  // In the JVM's PID namespace.
  std::uint16_t cpu;
  // Only a thread's first Tick has it, in place of `periods`: how many kFirstTickUnit it had run.
  std::uint16_t first_run;
  std::uint32_t periods;  // More than 1 after a long system call, or above the kernel's tick rate.
  std::uint32_t in_code_cache;
  std::uint64_t ip;
  std::uint64_t registers[USER_REGISTERS];  // By DWARF number.
  char comm[16];
};
static_assert(sizeof(Tick) == 48 + sizeof(Tick::registers));

constexpr int kMaxSpanText = 1600;  // In Java's chars.

// Followed by its text, in modified UTF-8: its name, and then keys and values, each after a NUL.
// The empty key has the id of its thread, if that is virtual.
struct ApiSpan {
  std::int64_t start;
  std::int64_t end;
  std::uint32_t tid;
  std::uint32_t unused;
};
static_assert(sizeof(ApiSpan) == 24);

}  // namespace jvmbpf::channel
