#include "symbolizer/unwind/cfi_rules.h"

#include <dwarf.h>

#include <array>
#include <optional>
#include <span>
#include <utility>

namespace jvmbpf {
namespace {

using Expression = std::span<const Dwarf_Op>;

struct RegisterPlusOffset {
  std::uint64_t number;
  std::int64_t offset;
};

std::optional<RegisterPlusOffset> as_register_plus_offset(const Dwarf_Op& op) {
  if (op.atom == DW_OP_bregx) return {{op.number, static_cast<std::int64_t>(op.number2)}};
  if (op.atom < DW_OP_breg0 || op.atom > DW_OP_breg31) return std::nullopt;
  return {
      {static_cast<std::uint64_t>(op.atom - DW_OP_breg0), static_cast<std::int64_t>(op.number)}};
}

// sp + a word, and another if (pc & 15) >= N, which linkers write for a whole PLT.
bool is_plt_expression(Expression ops) {
  return ops.size() == 9 && (ops[1].atom == DW_OP_breg16 || ops[1].atom == DW_OP_breg8) &&
         ops[2].atom == DW_OP_lit15 && ops[3].atom == DW_OP_and && ops[5].atom == DW_OP_ge &&
         ops[7].atom == DW_OP_shl;
}

}  // namespace

bool read_cfa(Dwarf_Frame* frame, unwind_rule& rule) {
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &first, &count) != 0 || count == 0) return false;
  const Expression ops{first, count};
  const auto base = as_register_plus_offset(ops[0]);
  if (!base || base->number >= USER_REGISTERS || !std::in_range<__s32>(base->offset)) return false;
  rule.cfa_register = static_cast<__u8>(base->number);
  rule.cfa_offset = static_cast<__s32>(base->offset);
  if (ops.size() == 1) {
    rule.cfa = CFA_REGISTER;
  } else if (is_plt_expression(ops)) {
    rule.cfa = CFA_PLT;
    rule.cfa_addend = static_cast<__s16>(ops[4].atom - DW_OP_lit0);
  } else if (ops.size() <= 3 && ops[1].atom == DW_OP_deref) {
    rule.cfa = CFA_INDIRECT;
    if (ops.size() == 2) return true;
    if (ops[2].atom != DW_OP_plus_uconst || !std::in_range<__s16>(ops[2].number)) return false;
    rule.cfa_addend = static_cast<__s16>(ops[2].number);
  } else {
    return false;
  }
  return true;
}

SavedAt saved_at(Dwarf_Frame* frame, int number, int fp) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, storage.data(), &first, &count) != 0) {
    return {SavedAt::kElsewhere};
  }
  if (count == 0) return {first == nullptr ? SavedAt::kUnchanged : SavedAt::kUndefined};
  const Dwarf_Op& last = first[count - 1];
  const auto value = static_cast<std::int64_t>(last.number);
  if (count > 2 || !std::in_range<std::int32_t>(value)) return {SavedAt::kElsewhere};
  const auto small = static_cast<std::int32_t>(value);
  if (last.atom == DW_OP_plus_uconst && first->atom == DW_OP_call_frame_cfa) {
    return {SavedAt::kCfa, small};
  }
  if (last.atom == DW_OP_breg0 + fp) return {SavedAt::kFramePointer, small};
  if (last.atom == DW_OP_regx && last.number < USER_REGISTERS) return {SavedAt::kRegister, small};
  return {SavedAt::kElsewhere};
}

}  // namespace jvmbpf
