#include <initializer_list>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {

namespace {

// gcc saves registers at the bottom of a frame, which may be further from the CFA than a rule's
// offsets reach. The whole pages of the distance are then taken out of them.
unwind_rule with_saved_registers(unwind_rule rule, std::int64_t return_offset,
                                 std::int64_t fp_offset) {
  constexpr std::int64_t kPage = 4096;
  const std::int64_t pages = return_offset < -4 * kPage ? -return_offset / kPage - 1 : 0;
  return_offset += pages * kPage;
  if (fp_offset != 0) fp_offset += pages * kPage;
  if (!std::in_range<__s16>(pages) || !std::in_range<__s16>(return_offset) ||
      !std::in_range<__s16>(fp_offset)) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  rule.cfa_addend = static_cast<__s16>(pages);
  rule.return_offset = static_cast<__s16>(return_offset);
  rule.fp_offset = static_cast<__s16>(fp_offset);
  return rule;
}

}  // namespace

// Whether a return address is signed needs no rule, since every one is stripped.
unwind_rule rule_of(const CfiState& state, std::uint64_t return_column, bool /*is_32_bit*/) {
  SavedAt return_address = usable_place(state, return_column);
  if (return_address.place == SavedAt::kUndefined && return_column == REG_LR) {
    return plain_rule(CFA_ROOT);
  }
  unwind_rule rule = plain_rule(CFA_UNSUPPORTED);
  SavedAt fp = usable_place(state, REG_FP);
  if (!read_cfa(state, rule) || rule.cfa != CFA_REGISTER || return_column >= REG_SP ||
      (fp.place != SavedAt::kCfa && fp.place != SavedAt::kUnchanged)) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  // In an epilogue, clang's rule still names the slots of registers that were popped.
  for (SavedAt* saved : {&return_address, &fp}) {
    if (rule.cfa_register == REG_SP && saved->place == SavedAt::kCfa &&
        std::int64_t{rule.cfa_offset} + saved->value < 0) {
      *saved = {SavedAt::kUnchanged};
    }
  }
  if (return_address.place == SavedAt::kCfa) {
    return with_saved_registers(rule, return_address.value, fp.value);
  }
  if (return_address.place == SavedAt::kFromRegister ||
      return_address.place == SavedAt::kElsewhere) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  // A leaf, a prologue or an epilogue. glibc's rawmemchr names another register than x30.
  rule.return_register = return_address.place == SavedAt::kRegister
                             ? static_cast<__u8>(return_address.value)
                             : static_cast<__u8>(return_column);
  return with_saved_registers(rule, 0, fp.value);
}

// Go saves the return address at the bottom of a frame.
unwind_rule go_rule(std::int32_t frame_size, bool /*is_32_bit*/) {
  unwind_rule rule = plain_rule(CFA_REGISTER);
  rule.cfa_register = REG_SP;
  rule.cfa_offset = frame_size;
  if (frame_size == 0) rule.return_register = REG_LR;
  return with_saved_registers(rule, -frame_size, 0);
}

}  // namespace jvmbpf
