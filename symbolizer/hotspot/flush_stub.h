#pragma once

#include <optional>
#include <string_view>

#include "base/memory.h"
#include "bpf/unwind/walk.h"

namespace jvmbpf {

// On x86-64 a JVM before JDK 25 flushes all code that it generates with this stub. On some CPUs
// that takes milliseconds while the JVM has no layout yet to walk by.
inline constexpr std::string_view kFlushStubName = "flush_icache_stub";

// The stub's caller, if `at` was interrupted in the stub.
std::optional<walk_position> caller_of_flush_stub(const walk_position& at, const Memory& code,
                                                  const Memory& stack);

}  // namespace jvmbpf
