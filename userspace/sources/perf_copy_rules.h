#pragma once

#include "bpf/unwind/abi.h"

namespace jvmbpf {

// In an epilogue, a rule still names the slots of registers that were popped. perf's copy begins at
// sp and lacks those, but the registers have their values again. arm64 keeps nothing below sp.
inline void forget_slots_below_sp([[maybe_unused]] unwind_rule& rule) {
#ifdef __x86_64__
  if (rule.cfa != CFA_REGISTER || rule.cfa_register != REG_SP ||
      (rule.flags & RULE_FP_FROM_FP) != 0)
    return;
  if (rule.cfa_offset + rule.fp_offset < 0) rule.fp_offset = 0;
  if (rule.cfa_offset + rule.bx_offset < 0) rule.bx_offset = 0;
#endif
}

}  // namespace jvmbpf
