#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {

unwind_rule rule_of(Dwarf_Frame* frame, int return_column) {
  const SavedAt return_address = saved_at(frame, return_column);
  if (return_address.place == SavedAt::kUndefined) return plain_rule(CFA_ROOT);
  unwind_rule rule = plain_rule(CFA_UNSUPPORTED);
  if (!read_cfa(frame, rule)) return plain_rule(CFA_UNSUPPORTED);

  if (return_address.place == SavedAt::kRegister) {
    rule.return_register = static_cast<__u8>(return_address.value);
  } else if (return_address.place != SavedAt::kCfa || return_address.value != -8) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  const SavedAt fp = saved_at(frame, REG_BP);
  if (fp.place == SavedAt::kRegister || fp.place == SavedAt::kElsewhere ||
      !std::in_range<__s16>(fp.value)) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  rule.fp_offset = static_cast<__s16>(fp.value);
  rule.fp_from_fp = fp.place == SavedAt::kFramePointer;
  if (const SavedAt bx = saved_at(frame, REG_BX);
      bx.place == SavedAt::kCfa && std::in_range<__s16>(bx.value)) {
    rule.bx_offset = static_cast<__s16>(bx.value);
  }
  return rule;
}

unwind_rule go_rule(std::int32_t frame_size, bool switches_stacks) {
  unwind_rule rule = plain_rule(switches_stacks ? CFA_OTHER_STACK : CFA_REGISTER);
  rule.cfa_register = switches_stacks ? REG_BP : REG_SP;
  rule.cfa_offset = switches_stacks ? 16 : frame_size + 8;
  rule.fp_offset = frame_size == 0 ? 0 : -16;
  return rule;
}

}  // namespace jvmbpf
