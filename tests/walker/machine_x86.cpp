#include <sys/ptrace.h>
#include <sys/user.h>

#include <csignal>
#include <cstddef>

#include "symbolizer/unwind/host_walker.h"
#include "tests/walker/machine.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {

walk_position position_of_thread(pid_t thread) {
  user_regs_struct r{};
  trace(PTRACE_GETREGS, thread, reinterpret_cast<std::uintptr_t>(&r));
  const __u64 by_number[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
                             r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  return position_at(VirtAddr{r.rip}, by_number, r.fs_base);
}

bool was_call(const Memory& memory, const frame_regs& before, const frame_regs& after) {
  const auto pushed = memory.get<std::uint64_t>(after.sp).value_or(0);
  return after.sp == before.sp - 8 && pushed - before.pc - 2 < 6 && pushed != after.pc;
}

bool is_yield(const Memory& memory, std::uint64_t pc) {
  return (memory.get<std::uint32_t>(pc).value_or(0) & 0xffffff) == 0xa78b49;  // mov rsp,[r15+N]
}

bool starts_trampoline(const Memory& memory, std::uint64_t pc) {
  return memory.get<std::uint16_t>(pc) == 0xbb48;  // mov rbx
}

// Hardware breakpoints leave the code alone, and stop no other thread.
void TracedJvm::run_to(const std::vector<std::uint64_t>& addresses) {
  const auto set_debug_register = [&](std::size_t number, std::uint64_t value) {
    trace(PTRACE_POKEUSER, thread_, value, offsetof(user, u_debugreg) + 8 * number);
  };
  constexpr std::size_t kControl = 7;
  std::uint64_t enabled = 0;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    set_debug_register(i, addresses[i]);
    enabled |= std::uint64_t{1} << 2 * i;
  }
  set_debug_register(kControl, enabled);
  do {
    trace(PTRACE_CONT, thread_, pending_signal_);
  } while (wait_for_stop() != SIGTRAP);
  set_debug_register(kControl, 0);
}

}  // namespace jvmbpf::test
