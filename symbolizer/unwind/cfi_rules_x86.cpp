#include <array>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

// i386 numbers its registers in another order.
constexpr std::array<__u8, 8> kI386Registers{REG_AX, REG_CX, REG_DX, REG_BX,
                                             REG_SP, REG_BP, REG_SI, REG_DI};
constexpr unsigned kI386FramePointer = 5;

}  // namespace

unwind_rule rule_of(const CfiState& state, std::uint64_t return_column, bool is_32_bit) {
  const unsigned fp_number = is_32_bit ? kI386FramePointer : unsigned{REG_BP};
  const SavedAt return_address = usable_place(state, return_column, fp_number);
  if (return_address.place == SavedAt::kUndefined) return plain_rule(CFA_ROOT);
  unwind_rule rule = plain_rule(CFA_UNSUPPORTED);
  if (!read_cfa(state, rule)) return plain_rule(CFA_UNSUPPORTED);

  if (return_address.place == SavedAt::kRegister) {
    rule.return_register = static_cast<__u8>(return_address.value);
  } else if (return_address.place != SavedAt::kCfa ||
             return_address.value != (is_32_bit ? -4 : -8)) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  if (is_32_bit) {
    rule.flags |= RULE_32_BIT;
    for (__u8* number : {&rule.cfa_register, &rule.return_register}) {
      if (*number == NO_REGISTER) continue;
      if (*number >= kI386Registers.size()) return plain_rule(CFA_UNSUPPORTED);
      *number = kI386Registers[*number];
    }
  }
  const SavedAt fp = usable_place(state, fp_number, fp_number);
  if (fp.place == SavedAt::kRegister || fp.place == SavedAt::kElsewhere ||
      !std::in_range<__s16>(fp.value)) {
    rule.flags |= RULE_FP_LOST;
  } else {
    rule.fp_offset = static_cast<__s16>(fp.value);
    if (fp.place == SavedAt::kFromRegister) rule.flags |= RULE_FP_FROM_FP;
  }
  if (const SavedAt bx = usable_place(state, REG_BX, fp_number);
      bx.place == SavedAt::kCfa && std::in_range<__s16>(bx.value)) {
    rule.bx_offset = static_cast<__s16>(bx.value);
  }
  return rule;
}

unwind_rule go_rule(std::int32_t frame_size, bool is_32_bit) {
  unwind_rule rule = plain_rule(CFA_REGISTER);
  rule.cfa_register = REG_SP;
  rule.cfa_offset = frame_size + (is_32_bit ? 4 : 8);
  if (is_32_bit) {
    rule.flags = RULE_32_BIT;
  } else if (frame_size != 0) {
    rule.fp_offset = -16;
  }
  return rule;
}

}  // namespace jvmbpf
