// Finds the instructions of an nmethod whose scope is exact. Calls and polls have a PcDesc. A check
// has none, but leads to a call that does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbolizer/hotspot/compiled_method.h"
#include "symbolizer/machine_code/instruction.h"

namespace jvmbpf {

constexpr std::uint32_t kNoInstruction = ~std::uint32_t{0};

// What is known of one instruction.
struct Evidence {
  enum class Role : std::uint8_t {
    kNone,
    kAnchor,
    kTied,   // It is part of an anchor's bytecode, such as the load after a range check.
    kFeeds,  // An anchor uses its result at once.
  };

  std::uint32_t scope = 0;                // Of that anchor.
  std::uint32_t target = kNoInstruction;  // Where it jumps, unless that is to a trap.
  Role role = Role::kNone;
  bool falls_through = true;
  bool is_recorded = false;     // The anchor has a PcDesc of its own.
  bool is_before_loop = false;  // The anchor was hoisted out of the loop at its scope.
  bool is_in_trap = false;      // It runs only on the way to an uncommon trap.
  bool is_indexed = false;      // Its address is an array plus an index.
  bool follows_check = false;   // It computes from what the anchor before it checked.
  bool precedes_check = false;  // It computes what the next anchor, or a branch before it, checks.
};

struct AnchorInput {
  const CompiledMethod& method;
  const CompiledCode& code;
  const InstructionSet& machine;
  std::uint32_t loop_trap_reasons;  // As in NameLayout.
};

struct Anchors {
  std::vector<Evidence> evidence;  // One for each instruction.
  // Whether it was compiled with DebugNonSafepoints. What only that records is no anchor.
  bool has_full_record = false;
};

Anchors find_anchors(const AnchorInput& input, std::span<const Instruction> instructions);

}  // namespace jvmbpf
