#include "symbolizer/unwind/cfi_program.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "symbolizer/elf/dwarf_cursor.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxRememberedStates = 64;  // Compilers keep one.
// These two say whether arm64's return address is signed.
constexpr std::uint8_t kNegateSigning = 0x2d, kNegateSigningWithPc = 0x2c;

SavedAt saved_with_offset(SavedAt::Place place, std::int64_t offset, std::uint8_t base = 0) {
  if (!std::in_range<std::int32_t>(offset)) return {SavedAt::kElsewhere};
  return {place, base, static_cast<std::int32_t>(offset)};
}

// Only a register plus an offset is understood, which is what a realigned frame needs.
SavedAt saved_by_expression(std::string_view expression) {
  DwarfCursor cursor{expression};
  const auto base = static_cast<std::uint8_t>(cursor.byte() - DW_OP_breg0);
  const std::int64_t offset = cursor.sleb();
  if (base >= CfiState::kRegisters || cursor.failed() || !cursor.at_end()) {
    return {SavedAt::kElsewhere};
  }
  return saved_with_offset(SavedAt::kFromRegister, offset, base);
}

class CfiMachine {
 public:
  CfiMachine(const Fde& fde, const CfiVisitor& visit)
      : fde_(fde), cie_(*fde.cie), visit_(visit), location_(fde.start) {}

  void run() {
    if (!execute(DwarfCursor{cie_.instructions})) return;
    initial_ = state_;
    if (execute(DwarfCursor{fde_.instructions, fde_.instructions_address})) move_to(end());
  }

 private:
  [[nodiscard]] std::uint64_t end() const { return fde_.start + fde_.size; }

  bool execute(DwarfCursor code) {
    while (!code.at_end() && location_ < end()) {
      const std::uint8_t opcode = code.byte();
      if (!step(opcode, code) || code.failed()) return false;
    }
    return true;
  }

  bool move_to(std::uint64_t location) {
    if (location > location_ && location_ < end()) visit_(state_, std::min(location, end()));
    return std::exchange(location_, location) <= location;
  }
  bool advance(std::uint64_t steps) { return move_to(location_ + steps * cie_.code_factor); }

  // It wraps around, as the file's owner chooses both numbers.
  [[nodiscard]] std::int64_t scaled(std::uint64_t offset) const {
    return static_cast<std::int64_t>(offset * static_cast<std::uint64_t>(cie_.data_factor));
  }

  bool save(std::uint64_t number, SavedAt where) {
    if (number < CfiState::kRegisters) state_.saved[number] = where;
    return true;
  }
  bool save_at_cfa(std::uint64_t number, std::uint64_t offset) {
    return save(number, saved_with_offset(SavedAt::kCfa, scaled(offset)));
  }

  bool define_cfa(std::uint64_t number, std::int64_t offset) {
    state_.cfa_register = number;
    state_.cfa_offset = offset;
    state_.cfa_expression = {};
    return true;
  }

  bool step(std::uint8_t opcode, DwarfCursor& code) {
    const std::uint8_t operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case DW_CFA_advance_loc:
        return advance(operand);
      case DW_CFA_offset:
        return save_at_cfa(operand, code.uleb());
      case DW_CFA_restore:
        return save(operand, initial_.saved_at(operand));
      default:
        return step_without_register(opcode, code);
    }
  }

  bool step_without_register(std::uint8_t opcode, DwarfCursor& code) {
    switch (opcode) {
      case DW_CFA_nop:
      case kNegateSigning:
      case kNegateSigningWithPc:
        return true;
      case DW_CFA_GNU_args_size:
        code.uleb();
        return true;
      case DW_CFA_set_loc:
        return move_to(code.pointer(cie_.pointer_encoding, cie_.is_64_bit));
      case DW_CFA_advance_loc1:
        return advance(code.byte());
      case DW_CFA_advance_loc2:
        return advance(code.fixed<std::uint16_t>());
      case DW_CFA_advance_loc4:
        return advance(code.fixed<std::uint32_t>());
      case DW_CFA_remember_state:
        remembered_.push_back(state_);
        return remembered_.size() <= kMaxRememberedStates;
      case DW_CFA_restore_state:
        if (remembered_.empty()) return false;
        state_ = remembered_.back();
        remembered_.pop_back();
        return true;
      case DW_CFA_def_cfa_offset:
        state_.cfa_offset = static_cast<std::int64_t>(code.uleb());
        return true;
      case DW_CFA_def_cfa_offset_sf:
        state_.cfa_offset = scaled(code.sleb());
        return true;
      case DW_CFA_def_cfa_expression:
        state_.cfa_expression = code.bytes(code.uleb());
        return !state_.cfa_expression.empty();
      default:
        return step_with_register(opcode, code.uleb(), code);
    }
  }

  bool step_with_register(std::uint8_t opcode, std::uint64_t number, DwarfCursor& code) {
    switch (opcode) {
      case DW_CFA_def_cfa:
        return define_cfa(number, static_cast<std::int64_t>(code.uleb()));
      case DW_CFA_def_cfa_sf:
        return define_cfa(number, scaled(code.sleb()));
      case DW_CFA_def_cfa_register:
        return define_cfa(number, state_.cfa_offset);
      case DW_CFA_offset_extended:
        return save_at_cfa(number, code.uleb());
      case DW_CFA_offset_extended_sf:
        return save_at_cfa(number, code.sleb());
      case DW_CFA_GNU_negative_offset_extended:
        return save_at_cfa(number, -code.uleb());
      case DW_CFA_restore_extended:
        return save(number, initial_.saved_at(number));
      case DW_CFA_undefined:
        return save(number, {SavedAt::kUndefined});
      case DW_CFA_same_value:
        return save(number, {SavedAt::kUnchanged});
      case DW_CFA_register:
        return save(number,
                    saved_with_offset(SavedAt::kRegister, static_cast<std::int64_t>(code.uleb())));
      case DW_CFA_expression:
        return save(number, saved_by_expression(code.bytes(code.uleb())));
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        code.sleb();
        return save(number, {SavedAt::kElsewhere});
      case DW_CFA_val_expression:
        code.bytes(code.uleb());
        return save(number, {SavedAt::kElsewhere});
      default:
        return false;
    }
  }

  const Fde& fde_;
  const Cie& cie_;
  const CfiVisitor& visit_;
  std::uint64_t location_;
  CfiState state_, initial_;
  std::vector<CfiState> remembered_;
};

}  // namespace

void run_cfi_program(const Fde& fde, const CfiVisitor& visit) { CfiMachine{fde, visit}.run(); }

}  // namespace jvmbpf
