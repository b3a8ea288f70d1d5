// What single-stepping must know of an architecture.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <cstdint>
#include <stdexcept>

#include "base/memory.h"
#include "base/result.h"
#include "bpf/unwind/walk.h"

namespace jvmbpf::test {

inline void trace(__ptrace_request request, pid_t thread, std::uintptr_t data = 0,
                  std::uintptr_t address = 0) {
  if (::ptrace(request, thread, address, data) != 0) {
    throw std::runtime_error{Error::from_errno("ptrace failed").text()};
  }
}

// Each architecture has its own of the rest. This is of a thread that ptrace has stopped.
walk_position position_of_thread(pid_t thread);

// Whether the step from `before` to `after` was a call.
bool was_call(const Memory& memory, const frame_regs& before, const frame_regs& after);
// The instruction with which a yield drops all of a virtual thread's frames.
bool is_yield(const Memory& memory, std::uint64_t pc);
// The first instruction of a trampoline, after a method's code, that the method calls.
bool starts_trampoline(const Memory& memory, std::uint64_t pc);

}  // namespace jvmbpf::test
