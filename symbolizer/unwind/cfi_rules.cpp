#include "symbolizer/unwind/cfi_rules.h"

#include <utility>

#include "symbolizer/elf/dwarf_cursor.h"

namespace jvmbpf {
namespace {

bool set_cfa_base(std::uint64_t number, std::int64_t offset, unwind_rule& rule) {
  if (number >= USER_REGISTERS || !std::in_range<__s32>(offset)) return false;
  rule.cfa_register = static_cast<__u8>(number);
  rule.cfa_offset = static_cast<__s32>(offset);
  return true;
}

// What follows sp + a word: another if (pc & 15) >= N. Linkers write that for a whole PLT.
bool is_plt_expression(std::string_view rest) {
  const auto at = [&](std::size_t index) { return static_cast<std::uint8_t>(rest[index]); };
  return rest.size() == 9 && (at(0) == DW_OP_breg16 || at(0) == DW_OP_breg8) &&
         at(2) == DW_OP_lit15 && at(3) == DW_OP_and && at(5) == DW_OP_ge && at(7) == DW_OP_shl;
}

bool read_cfa_expression(DwarfCursor code, unwind_rule& rule) {
  const auto number = static_cast<std::uint8_t>(code.byte() - DW_OP_breg0);
  if (!set_cfa_base(number, code.sleb(), rule) || code.failed()) return false;
  if (code.at_end()) return true;
  if (is_plt_expression(code.rest())) {
    rule.cfa = CFA_PLT;
    rule.cfa_addend = static_cast<__s16>(static_cast<std::uint8_t>(code.rest()[4]) - DW_OP_lit0);
    return true;
  }
  rule.cfa = CFA_INDIRECT;
  if (code.byte() != DW_OP_deref) return false;
  if (code.at_end()) return true;
  if (code.byte() != DW_OP_plus_uconst) return false;
  const std::uint64_t addend = code.uleb();
  rule.cfa_addend = static_cast<__s16>(addend);
  return code.at_end() && !code.failed() && std::in_range<__s16>(addend);
}

}  // namespace

bool read_cfa(const CfiState& state, unwind_rule& rule) {
  rule.cfa = CFA_REGISTER;
  return state.cfa_expression.empty()
             ? set_cfa_base(state.cfa_register, state.cfa_offset, rule)
             : read_cfa_expression(DwarfCursor{state.cfa_expression}, rule);
}

SavedAt usable_place(const CfiState& state, std::uint64_t number, unsigned fp) {
  const SavedAt saved = state.saved_at(number);
  // In a rule, the offset 0 means that the register is unchanged.
  const bool is_unusable =
      (saved.place == SavedAt::kCfa && saved.value == 0) ||
      (saved.place == SavedAt::kFromRegister && saved.base != fp) ||
      (saved.place == SavedAt::kRegister && static_cast<unsigned>(saved.value) >= USER_REGISTERS);
  return is_unusable ? SavedAt{SavedAt::kElsewhere} : saved;
}

}  // namespace jvmbpf
