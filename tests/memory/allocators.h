#pragma once

#include <string>

#include "tests/support/child.h"

namespace jvmbpf::test {

constexpr const char* kJemalloc = "libjemalloc.so.2";
constexpr const char* kTcmalloc = "libtcmalloc_minimal.so.4";

inline Command with_allocator(const std::string& library, const Command& command) {
  return Command{"env", "LD_PRELOAD=" + library} + command;
}

}  // namespace jvmbpf::test
