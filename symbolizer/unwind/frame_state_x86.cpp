#include "symbolizer/unwind/frame_state_x86.h"

#include <bit>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

constexpr unsigned kClobberedByCall32 = 1 << REG_AX | 1 << REG_CX | 1 << REG_DX;
constexpr unsigned kClobberedByCall = kClobberedByCall32 | 1 << REG_SI | 1 << REG_DI | 0xf << REG_8;

}  // namespace

FrameState::Value FrameState::Value::plus(std::int64_t bytes) const {
  constexpr std::int64_t kLargestFrame = 1 << 29;
  const std::int64_t sum = offset + bytes;
  if (!is_address() || sum < -kLargestFrame || sum > kLargestFrame) return {};
  return {base, static_cast<std::int32_t>(sum)};
}

FrameState::FrameState(bool is_32_bit)
    : sp_{Value::kCfa, is_32_bit ? -4 : -8},
      fp_{Value::kCallers},
      bx_{Value::kCallers},
      word_(is_32_bit ? 4 : 8) {}

FrameState FrameState::root(bool is_32_bit) {
  FrameState state{is_32_bit};
  state.sp_ = {};
  state.is_root_ = true;
  return state;
}

std::optional<std::int32_t> FrameState::height() const {
  if (sp_.base != Value::kCfa) return std::nullopt;
  return -sp_.offset;
}

bool FrameState::is_overdrawn() const {
  return sp_.base == Value::kCfa && -sp_.offset < (has_popped_return() ? 0 : word_);
}

bool FrameState::knows_cfa() const {
  return is_root_ || sp_.base == Value::kCfa || rule().cfa != CFA_UNKNOWN;
}

FrameState::Value FrameState::value_of(std::uint8_t reg) const {
  if (reg == REG_SP) return sp_;
  if (reg == REG_BP) return fp_;
  if (reg == REG_BX) return bx_;
  return reg == spare_register_ ? spare_ : Value{};
}

FrameState::Value FrameState::load(std::uint8_t reg, Value address) const {
  if (!address.is_address()) return {};
  if ((reg == REG_BP && address == fp_slot_) || (reg == REG_BX && address == bx_slot_)) {
    return {Value::kCallers};
  }
  return address == spare_slot_ ? saved_spare_ : Value{};
}

void FrameState::set_sp(Value value) {
  sp_ = value.is_address() ? value : Value{};
  if (sp_.base == Value::kCfa) is_on_other_stack_ = false;
  // The ABI has a register restored by the time its slot is given up.
  const auto release = [&](Value& slot, Value& reg, Value restored) {
    if (!slot.is_address() || slot.base != sp_.base || slot.offset >= sp_.offset) return;
    slot = {};
    reg = restored;
  };
  release(fp_slot_, fp_, {Value::kCallers});
  release(bx_slot_, bx_, {Value::kCallers});
  release(spare_slot_, saved_spare_, {});
}

void FrameState::set(std::uint8_t reg, Value value) {
  if (reg == NO_REGISTER) return;
  if (reg == return_register_) {  // The return address is lost, and with it the use of all else.
    *this = FrameState{word_ == 4};
    sp_ = fp_ = bx_ = {};
    return;
  }
  if (reg == REG_AX) has_clone_number_ = false;
  if (reg == REG_SP) {
    is_on_other_stack_ |= !value.is_address();
    set_sp(value);
  } else if (reg == REG_BP) {
    fp_ = value;
  } else if (reg == REG_BX) {
    bx_ = value;
  } else if (value.base == Value::kCfa) {
    spare_register_ = reg;
    spare_ = value;
  } else if (reg == spare_register_) {
    spare_register_ = NO_REGISTER;
    spare_ = {};
  }
}

void FrameState::clobber(unsigned registers) {
  if ((registers & 1U << REG_SP) != 0) sp_ = {};  // As by alloca, so still on this stack.
  for (registers &= ~(1U << REG_SP); registers != 0; registers &= registers - 1) {
    set(static_cast<std::uint8_t>(std::countr_zero(registers)), {});
  }
}

void FrameState::store(std::uint8_t reg, Value address) {
  if (!address.is_address() || reg == NO_REGISTER) return;
  if (address == spare_slot_) spare_slot_ = saved_spare_ = {};
  const Value value = value_of(reg);
  if (value.base == Value::kCallers) {
    Value& slot = reg == REG_BP ? fp_slot_ : bx_slot_;
    if (!slot.is_address()) slot = address;
  } else if (value.base == Value::kCfa && address.base == Value::kAligned &&
             !spare_slot_.is_address()) {
    spare_slot_ = address;
    saved_spare_ = value;
  } else if (reg == return_register_ && address == Value{Value::kCfa, -word_}) {
    return_register_ = NO_REGISTER;
  }
}

void FrameState::pop(std::uint8_t reg) {
  const bool pops_return = is_at_entry_height() && !has_popped_return();
  set(reg, load(reg, sp_));
  if (reg != REG_SP) set_sp(sp_.plus(word_));
  if (pops_return) return_register_ = reg;
}

// Most copies of a place on the stack point at a local variable. Forgetting those keeps the states
// of a function's paths alike.
void FrameState::move(const X86Instruction& instruction) {
  const Value value = value_of(instruction.base).plus(instruction.value);
  const bool may_restore_sp = instruction.reg == REG_SP || instruction.reg == REG_BP ||
                              (instruction.base == REG_SP && instruction.value <= 0) ||
                              (instruction.base == REG_SP && value == Value{Value::kCfa, 0}) ||
                              (instruction.base == REG_11 && instruction.reg == REG_11);
  set(instruction.reg, may_restore_sp ? value : Value{});
}

void FrameState::step(const X86Instruction& instruction) {
  if (is_root_) return;
  if (instruction.kind != X86Instruction::kBranch) has_compared_sp_ = false;
  clobber(instruction.written);
  switch (instruction.kind) {
    case X86Instruction::kPush:
      if (instruction.reg != REG_SP) store(instruction.reg, sp_.plus(-word_));
      sp_ = sp_.plus(-word_);
      break;
    case X86Instruction::kPop:
      pop(instruction.reg);
      break;
    case X86Instruction::kMove:
      if (instruction.reg == REG_SP && instruction.base == REG_SP) {
        set_sp(sp_.plus(instruction.value));
      } else {
        move(instruction);
      }
      break;
    case X86Instruction::kLoad:
      set(instruction.reg,
          load(instruction.reg, value_of(instruction.base).plus(instruction.value)));
      break;
    case X86Instruction::kStore:
      store(instruction.reg, value_of(instruction.base).plus(instruction.value));
      break;
    case X86Instruction::kAlignSp:
      sp_ = sp_.base == Value::kCfa ? Value{Value::kAligned} : Value{};
      break;
    case X86Instruction::kCompareSp:
      has_compared_sp_ = instruction.reg != NO_REGISTER && instruction.reg == spare_register_ &&
                         (!height() || spare_.offset <= sp_.offset);
      break;
    case X86Instruction::kLeave:
      set_sp(fp_);
      pop(REG_BP);
      break;
    case X86Instruction::kClearFp:
      if (has_cloned_) *this = root(word_ == 4);  // The ABI's mark of a thread's first frame.
      break;
    case X86Instruction::kSetCloneNumber:
      has_clone_number_ = true;
      break;
    case X86Instruction::kSystemCall:
      has_cloned_ = has_clone_number_;
      clobber(word_ == 4 ? 1U << REG_AX : 1U << REG_AX | 1U << REG_CX | 1U << REG_11);
      break;
    case X86Instruction::kCall:
    case X86Instruction::kIndirectCall:
      has_cloned_ = false;
      clobber(word_ == 4 ? kClobberedByCall32 : kClobberedByCall);
      break;
    default:
      break;
  }
}

// A loop that touches each page of a large frame ends when sp has reached the spare register.
void FrameState::skip_branch() {
  if (std::exchange(has_compared_sp_, false)) sp_ = spare_;
}

std::optional<FrameState> FrameState::meet(const FrameState& other) const {
  if (is_root_ || other.is_root_) return is_root_ ? other : *this;
  FrameState both = *this;
  for (const auto field : {&FrameState::sp_, &FrameState::fp_, &FrameState::bx_,
                           &FrameState::fp_slot_, &FrameState::bx_slot_}) {
    if (this->*field != other.*field) both.*field = {};
  }
  if (spare_register_ != other.spare_register_ || spare_ != other.spare_) {
    both.spare_register_ = NO_REGISTER;
    both.spare_ = {};
  }
  if (spare_slot_ != other.spare_slot_ || saved_spare_ != other.saved_spare_) {
    both.spare_slot_ = both.saved_spare_ = {};
  }
  both.is_on_other_stack_ |= other.is_on_other_stack_;
  both.has_clone_number_ &= other.has_clone_number_;
  both.has_cloned_ &= other.has_cloned_;
  both.has_compared_sp_ &= other.has_compared_sp_;

  const bool is_probing = both.spare_.is_address() && both.spare_.offset < sp_.offset;
  const bool heights_differ = height() && other.height() && !both.height();
  if ((heights_differ && !both.has_frame_pointer() && !is_probing) ||
      has_frame_pointer() != other.has_frame_pointer() ||
      return_register_ != other.return_register_ ||
      (knows_cfa() && other.knows_cfa() && !both.knows_cfa())) {
    return std::nullopt;
  }
  return both;
}

void FrameState::find_cfa(unwind_rule& rule) const {
  const auto from = [&](std::uint8_t reg, Value value) {
    if (value.base != Value::kCfa) return false;
    rule.cfa = CFA_REGISTER;
    rule.cfa_register = reg;
    rule.cfa_offset = -value.offset;
    return true;
  };
  const auto from_slot = [&](std::uint8_t reg, Value value) {
    if (value.base != Value::kAligned || !spare_slot_.is_address() ||
        !std::in_range<__s16>(-saved_spare_.offset)) {
      return false;
    }
    rule.cfa = CFA_INDIRECT;
    rule.cfa_register = reg;
    rule.cfa_offset = spare_slot_.offset - value.offset;
    rule.cfa_addend = static_cast<__s16>(-saved_spare_.offset);
    return true;
  };
  // The frame pointer first, since its rule holds for most of a function.
  static_cast<void>((has_frame_pointer() && from(REG_BP, fp_)) || from(REG_SP, sp_) ||
                    from(REG_BP, fp_) || from_slot(REG_BP, fp_) || from_slot(REG_SP, sp_) ||
                    from(REG_BX, bx_) || from(spare_register_, spare_));
}

unwind_rule FrameState::rule() const {
  if (is_root_) return plain_rule(CFA_ROOT);
  unwind_rule rule = plain_rule(CFA_UNKNOWN);
  if (is_on_other_stack_) rule.flags |= RULE_OTHER_STACK;
  find_cfa(rule);
  if (rule.cfa == CFA_UNKNOWN) return rule;
  if (word_ == 4) rule.flags |= RULE_32_BIT;
  if (has_cloned_) rule.flags |= RULE_AFTER_CLONE;
  rule.return_register = return_register_;
  if (fp_slot_.base == Value::kCfa && std::in_range<__s16>(fp_slot_.offset)) {
    rule.fp_offset = static_cast<__s16>(fp_slot_.offset);
  } else if (has_frame_pointer()) {
    rule.flags |= RULE_FP_FROM_FP;
  } else if (fp_.base != Value::kCallers) {
    rule.flags |= RULE_FP_LOST;
  }
  if (bx_slot_.base == Value::kCfa && std::in_range<__s16>(bx_slot_.offset)) {
    rule.bx_offset = static_cast<__s16>(bx_slot_.offset);
  }
  return rule;
}

}  // namespace jvmbpf
