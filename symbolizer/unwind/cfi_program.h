// Runs an FDE's instructions, which say for each address where the caller's registers are. libdw
// runs them anew from the start for each address that it is asked about.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "symbolizer/elf/cfi_section.h"

namespace jvmbpf {

// Where the caller's value of a register is.
struct SavedAt {
  enum Place : std::uint8_t {
    kUnchanged,
    kUndefined,
    kCfa,           // At the CFA plus `value`.
    kFromRegister,  // At the register `base` plus `value`.
    kRegister,      // In the register `value`.
    kElsewhere,
  };

  Place place = kUnchanged;
  std::uint8_t base = 0;
  std::int32_t value = 0;
};

// Registers go by their DWARF numbers.
struct CfiState {
  static constexpr std::size_t kRegisters = 32;  // The general ones of any architecture.

  [[nodiscard]] SavedAt saved_at(std::uint64_t number) const {
    return number < kRegisters ? saved[number] : SavedAt{SavedAt::kElsewhere};
  }

  std::uint64_t cfa_register = UINT64_MAX;
  std::int64_t cfa_offset = 0;
  std::string_view cfa_expression;  // If there is one, it stands in place of those two.
  std::array<SavedAt, kRegisters> saved{};
};

// Each state holds from where the last one ended, or the function starts, up to `end`. They stop
// short of the function's end at an instruction that makes no sense.
using CfiVisitor = std::function<void(const CfiState& state, std::uint64_t end)>;
void run_cfi_program(const Fde& fde, const CfiVisitor& visit);

}  // namespace jvmbpf
