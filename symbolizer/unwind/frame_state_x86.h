// What is known of a function's frame before one of its instructions.
#pragma once

#include <cstdint>
#include <optional>

#include "symbolizer/unwind/instruction_x86.h"

namespace jvmbpf {

class FrameState {
 public:
  // At a function's first instruction.
  explicit FrameState(bool is_32_bit);
  // In a thread's first frame.
  static FrameState root(bool is_32_bit);

  // Moves past the instruction, or to where it jumps. A call is taken to return.
  void step(const X86Instruction& instruction);
  // After step(), on the way that a branch did not take.
  void skip_branch();
  // What holds on both of two paths that meet. Nothing if they can't be in one function.
  [[nodiscard]] std::optional<FrameState> meet(const FrameState& other) const;
  [[nodiscard]] unwind_rule rule() const;

  // The bytes from sp to the CFA, where that is a constant.
  [[nodiscard]] std::optional<std::int32_t> height() const;
  [[nodiscard]] bool is_at_entry_height() const { return height() == word_; }
  // More has been popped than was pushed.
  [[nodiscard]] bool is_overdrawn() const;
  [[nodiscard]] bool has_popped_return() const { return return_register_ != NO_REGISTER; }
  [[nodiscard]] bool has_frame_pointer() const { return fp_.is_address() && fp_ == fp_slot_; }
  [[nodiscard]] bool knows_cfa() const;
  [[nodiscard]] bool is_root() const { return is_root_; }

  bool operator==(const FrameState&) const = default;

 private:
  struct Value {
    // kAligned is sp just after the function has aligned it, and kCallers what the caller left.
    enum Base : std::int32_t { kUnknown, kCfa, kAligned, kCallers } base = kUnknown;
    std::int32_t offset = 0;

    [[nodiscard]] bool is_address() const { return base == kCfa || base == kAligned; }
    [[nodiscard]] Value plus(std::int64_t bytes) const;
    bool operator==(const Value&) const = default;
  };

  [[nodiscard]] Value value_of(std::uint8_t reg) const;
  [[nodiscard]] Value load(std::uint8_t reg, Value address) const;
  void set(std::uint8_t reg, Value value);
  void set_sp(Value value);
  void store(std::uint8_t reg, Value address);
  void move(const X86Instruction& instruction);
  void pop(std::uint8_t reg);
  void clobber(unsigned registers);
  void find_cfa(unwind_rule& rule) const;

  Value sp_, fp_, bx_;
  Value spare_;  // One more register may hold a place on the stack, while sp is changed.
  Value fp_slot_, bx_slot_;  // Where the caller's values are saved.
  Value spare_slot_, saved_spare_;
  std::uint8_t word_;
  std::uint8_t spare_register_ = NO_REGISTER;
  std::uint8_t return_register_ = NO_REGISTER;
  bool is_root_ = false;
  bool is_on_other_stack_ = false;
  bool has_clone_number_ = false;
  bool has_cloned_ = false;
  bool has_compared_sp_ = false;
};

}  // namespace jvmbpf
