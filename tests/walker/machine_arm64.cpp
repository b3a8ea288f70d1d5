#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <array>

#include "symbolizer/unwind/host_walker.h"
#include "tests/walker/machine.h"

namespace jvmbpf::test {

walk_position position_of_thread(pid_t thread) {
  std::array<__u64, USER_REGISTERS + 2> registers{};  // The pc and pstate come last.
  __u64 thread_pointer = 0;
  iovec general{registers.data(), sizeof(registers)};
  iovec local{&thread_pointer, sizeof(thread_pointer)};
  trace(PTRACE_GETREGSET, thread, reinterpret_cast<std::uintptr_t>(&general), NT_PRSTATUS);
  trace(PTRACE_GETREGSET, thread, reinterpret_cast<std::uintptr_t>(&local), NT_ARM_TLS);
  return position_at(VirtAddr{registers[USER_REGISTERS]},
                     std::span{registers}.first<USER_REGISTERS>(), thread_pointer);
}

bool was_call(const Memory& memory, const frame_regs& before, const frame_regs& /*after*/) {
  const auto instruction = memory.get<std::uint32_t>(before.pc).value_or(0);
  return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000;  // bl, blr
}

// ldr x8, [x28, #N]; mov sp, x8. The walker looks ahead, so the first of them drops the frames.
bool is_yield(const Memory& memory, std::uint64_t pc) {
  return (memory.get<std::uint64_t>(pc).value_or(0) & 0xffffffffffc003ff) == 0x9100011ff9400388;
}

bool starts_trampoline(const Memory& memory, std::uint64_t pc) {
  const auto instruction = memory.get<std::uint32_t>(pc).value_or(0);
  return instruction == 0xd5033fdf || instruction == 0x58000048;  // isb, or ldr x8, .+8
}

}  // namespace jvmbpf::test
