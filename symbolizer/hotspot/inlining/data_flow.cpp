#include "symbolizer/hotspot/inlining/data_flow.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace jvmbpf {
namespace {

constexpr std::uint32_t kLongestTie = 24;  // In instructions.
constexpr int kLongestFeed = 2;            // In operations, without copies and comparisons.
constexpr Registers kGeneralRegisters = general_register(kFirstVectorRegister) - 1;

// Counting bits is a call, since not every x86-64 has the instruction.
bool has_several(Registers registers) { return (registers & (registers - 1)) != 0; }
bool has_one(Registers registers) { return registers != 0 && !has_several(registers); }

template <typename Visit>
void for_each_register(Registers registers, const Visit& visit) {
  for (; registers != 0; registers &= registers - 1) visit(std::countr_zero(registers));
}

// Ties a load, a store or a division to the check that made it safe.
class CheckedUses {
 public:
  CheckedUses(const InstructionSet& machine, std::span<const Instruction> code,
              std::span<Evidence> evidence)
      : code_(code),
        evidence_(evidence),
        tracked_(kGeneralRegisters &
                 ~(machine.stack_pointer | machine.java_thread | machine.heap_base)),
        values_(code.size() + kFirstVectorRegister) {}

  void follow() {
    for (std::uint32_t i = 0; i < value_in_.size(); ++i) value_in_[i] = code_.size() + i;
    for (std::uint32_t i = 0; i < code_.size(); ++i) {
      if (!evidence_[i].is_in_trap) step(i);
      if (!evidence_[i].falls_through || code_[i].kind == Instruction::Kind::kCall) {
        run_start_ = i + 1;
        from_check_ = 0;
      }
    }
  }

 private:
  // Named for the instruction that made it. Copies share it.
  struct Value {
    std::uint32_t compared_by = kNoInstruction;
    std::uint32_t object_checked_by = kNoInstruction;  // Its length or its class was compared.
    std::uint32_t loaded_from = kNoInstruction;
    std::uint32_t copied_from = 0;  // Registers.
    bool is_sum = false;
  };

  Value& in(int number) { return values_[value_in_[number]]; }
  [[nodiscard]] std::uint32_t only_value(Registers registers) const {
    registers &= tracked_;
    return has_one(registers) ? value_in_[std::countr_zero(registers)] : kNoInstruction;
  }

  // The latest, if it is near enough.
  std::uint32_t check_of(Registers registers, std::uint32_t Value::*check, std::uint32_t now) {
    std::uint32_t latest = kNoInstruction;
    for_each_register(registers & tracked_, [&](int number) {
      const std::uint32_t at = in(number).*check;
      const bool is_near = at >= run_start_ && at < now && now - at <= kLongestTie;
      if (is_near && (latest == kNoInstruction || at > latest)) latest = at;
    });
    return latest;
  }

  // Arithmetic sets the flags by its result.
  [[nodiscard]] Registers compared_by(const Instruction& instruction) const {
    const Registers results = instruction.writes & tracked_;
    return results != 0 ? results : instruction.reads & ~instruction.address & tracked_;
  }

  void note_check(std::uint32_t index) {
    const bool is_by_flags = (code_[index].reads & kFlagsRegister) != 0;
    const Instruction& comparison = code_[is_by_flags ? last_comparison_ : index];
    const Registers intact = is_by_flags ? ~written_since_comparison_ : tracked_;
    const std::uint32_t accessed = only_value(comparison.address & intact & ~comparison.writes);
    if (accessed != kNoInstruction) values_[accessed].object_checked_by = index;
    from_check_ = compared_by(comparison) & intact;
    for_each_register(from_check_, [&](int number) {
      Value& value = in(number);
      value.compared_by = index;
      if (value.loaded_from != kNoInstruction) values_[value.loaded_from].object_checked_by = index;
      from_check_ |= value.copied_from;
    });
  }

  void tie(std::uint32_t index, std::uint32_t check) {
    if (evidence_[index].role != Evidence::Role::kNone) return;
    evidence_[index].role = Evidence::Role::kTied;
    evidence_[index].scope = evidence_[check].scope;
  }

  void tie_use(std::uint32_t index) {
    const Instruction& instruction = code_[index];
    if (instruction.kind == Instruction::Kind::kDivide) {
      const std::uint32_t check = check_of(instruction.reads, &Value::compared_by, index);
      // With the test for overflow that stands before it.
      for (std::uint32_t at = index; check != kNoInstruction && at > check; --at) {
        if (evidence_[at].role == Evidence::Role::kAnchor) break;
        tie(at, check);
      }
      return;
    }
    const Registers address = instruction.address & tracked_;
    std::uint32_t check = kNoInstruction;
    if (!has_one(address)) check = check_of(address, &Value::compared_by, index);
    if (check == kNoInstruction) check = check_of(address, &Value::object_checked_by, index);
    if (check == kNoInstruction) return;
    tie(index, check);
    // A later use may be another method's.
    for_each_register(address, [&](int number) {
      in(number).compared_by = in(number).object_checked_by = kNoInstruction;
    });
  }

  void define(std::uint32_t index) {
    const Instruction& instruction = code_[index];
    const Registers sources = instruction.reads & tracked_;
    std::uint32_t value =
        instruction.kind == Instruction::Kind::kCopy ? only_value(sources) : kNoInstruction;
    if (value != kNoInstruction) {
      values_[value].copied_from |= sources;
    } else {
      value = index;
      if (instruction.loads) {
        values_[value].loaded_from = only_value(instruction.address);
      } else if (has_several(sources)) {  // On arm64 an index is mostly added first.
        values_[value].is_sum = true;
        values_[value].object_checked_by = check_of(sources, &Value::compared_by, index);
      }
    }
    for_each_register(instruction.writes & tracked_,
                      [&](int number) { value_in_[number] = value; });
  }

  void step(std::uint32_t index) {
    const Instruction& instruction = code_[index];
    Evidence& evidence = evidence_[index];
    const std::uint32_t base = only_value(instruction.address);
    evidence.is_indexed =
        base != kNoInstruction ? values_[base].is_sum : (instruction.address & tracked_) != 0;
    if (evidence.role == Evidence::Role::kAnchor) {
      from_check_ = 0;
      if (instruction.kind == Instruction::Kind::kBranch) note_check(index);
    } else if (instruction.address != 0 || instruction.kind == Instruction::Kind::kDivide) {
      tie_use(index);
    }
    if ((instruction.writes & tracked_) != 0) define(index);
    const bool compares = (instruction.writes & kFlagsRegister) != 0;
    if (compares) last_comparison_ = index;
    written_since_comparison_ = compares ? 0 : written_since_comparison_ | instruction.writes;

    const bool follows =
        evidence.role != Evidence::Role::kNone || (instruction.reads & from_check_) != 0;
    from_check_ = follows ? from_check_ | instruction.writes : from_check_ & ~instruction.writes;
    // A constant goes with the code around it.
    evidence.follows_check =
        follows || (instruction.reads == 0 && index > 0 && evidence_[index - 1].follows_check);
  }

  std::span<const Instruction> code_;
  std::span<Evidence> evidence_;
  const Registers tracked_;
  std::vector<Value> values_;
  std::array<std::uint32_t, kFirstVectorRegister> value_in_{};
  std::uint32_t last_comparison_ = 0;  // It set the flags.
  Registers written_since_comparison_ = 0;
  std::uint32_t run_start_ = 0;
  Registers from_check_ = 0;
};

// Goes backwards, and knows for each register which anchor will be the first to use it.
class CheckInputs {
 public:
  void follow(std::span<const Instruction> code, std::span<Evidence> evidence) {
    for (std::size_t i = code.size(); i-- > 0;) {
      if (!evidence[i].falls_through || code[i].kind == Instruction::Kind::kCall) {
        feeding_ = preceding_ = 0;
      } else if (!evidence[i].is_in_trap) {
        step(code[i], evidence[i]);
      }
    }
  }

 private:
  struct Use {
    std::uint32_t scope;
    int operations;  // Between the value and the anchor.
  };

  void step(const Instruction& instruction, Evidence& evidence) {
    const bool is_anchor = evidence.role == Evidence::Role::kAnchor;
    const bool is_comparison = instruction.writes == kFlagsRegister;
    const Registers fed = instruction.writes & feeding_;
    Use use = is_anchor ? Use{evidence.scope, 0} : uses_[std::countr_zero(fed | kFlagsRegister)];
    if (fed != 0 && evidence.role == Evidence::Role::kNone) {
      evidence.role =
          is_comparison && use.operations == 0 ? Evidence::Role::kTied : Evidence::Role::kFeeds;
      evidence.scope = use.scope;
    }
    if (!is_anchor && !is_comparison && instruction.kind != Instruction::Kind::kCopy) {
      ++use.operations;
    }
    feeding_ &= ~(instruction.writes |
                  (instruction.kind == Instruction::Kind::kBranch ? kFlagsRegister : 0));
    if (is_anchor || (fed != 0 && use.operations < kLongestFeed)) {
      feeding_ |= instruction.reads;
      for_each_register(instruction.reads, [&](int number) { uses_[number] = use; });
    }

    evidence.precedes_check = is_anchor || instruction.kind == Instruction::Kind::kBranch ||
                              (instruction.writes & preceding_) != 0;
    // One bytecode can have several checks, such as for null and then for range.
    if (is_anchor && std::exchange(next_scope_, evidence.scope) != evidence.scope) preceding_ = 0;
    preceding_ &= ~instruction.writes;
    if (evidence.precedes_check) preceding_ |= instruction.reads;
  }

  std::array<Use, 64> uses_{};
  Registers feeding_ = 0;
  Registers preceding_ = 0;
  std::uint32_t next_scope_ = 0;
};

}  // namespace

void follow_checked_values(const InstructionSet& machine, std::span<const Instruction> code,
                           std::span<Evidence> evidence) {
  CheckedUses{machine, code, evidence}.follow();
  CheckInputs{}.follow(code, evidence);
}

}  // namespace jvmbpf
