#pragma once

// All that depends on the architecture in perf's samples of user registers and stacks.

#include <asm/perf_regs.h>

#include <array>
#include <cstdint>

#include "bpf/abi.h"

namespace jvmbpf {

#if defined(__x86_64__)

constexpr int kPerfPc = PERF_REG_X86_IP;
constexpr int kPerfSp = PERF_REG_X86_SP;
// perf's number for each `user_register`.
constexpr std::array<int, 16> kPerfRegisters{
    PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,
    PERF_REG_X86_SI,  PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,
    PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
    PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15};

// In an epilogue, a rule still names the slots of registers that were popped. perf's copy begins at
// sp and lacks those, but the registers have their values again.
inline void forget_slots_below_sp(unwind_rule& rule) {
  if (rule.cfa != CFA_REGISTER || rule.cfa_register != REG_SP || rule.fp_from_fp) return;
  if (rule.cfa_offset + rule.fp_offset < 0) rule.fp_offset = 0;
  if (rule.cfa_offset + rule.bx_offset < 0) rule.bx_offset = 0;
}

#elif defined(__aarch64__)

constexpr int kPerfPc = PERF_REG_ARM64_PC;
constexpr int kPerfSp = PERF_REG_ARM64_SP;
// x0 to x30 and sp, which perf numbers as DWARF does.
constexpr std::array<int, 32> kPerfRegisters = [] {
  std::array<int, 32> numbers{};
  for (int i = PERF_REG_ARM64_X0; i <= PERF_REG_ARM64_SP; ++i) numbers[i] = i;
  return numbers;
}();

// Nothing is kept below sp here.
inline void forget_slots_below_sp(unwind_rule& /*rule*/) {}

#endif

// For perf_event_attr::sample_regs_user.
constexpr std::uint64_t kPerfRegisterMask = [] {
  std::uint64_t mask = std::uint64_t{1} << kPerfPc;
  for (const int number : kPerfRegisters) mask |= std::uint64_t{1} << number;
  return mask;
}();

}  // namespace jvmbpf
