#include "symbolizer/hotspot/inlining/anchors.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace jvmbpf {
namespace {

constexpr int kLongestWayToCall = 48;            // A trap saves each live value first.
constexpr std::uint32_t kLongestFastPath = 200;  // Allocating an array, with its clearing loops.

class AnchorFinder {
 public:
  AnchorFinder(const AnchorInput& input, std::span<const Instruction> instructions)
      : input_(input),
        code_(instructions),
        evidence_(instructions.size()),
        starts_(input.code.bytes.size() / 64 + 1) {}

  Anchors find() {
    link();
    const bool has_full_record = add_safepoints();
    for (std::uint32_t i = 0; i < code_.size(); ++i) {
      if (code_[i].kind == Kind::kBranch) add_branch(i);
    }
    for (const auto& check : input_.code.implicit_checks) {
      const auto exit = exit_from(index_at(check.continuation));
      const std::uint32_t index = index_at(check.offset);
      if (exit && index != kNoInstruction) add_check(index, *exit);
    }
    return {std::move(evidence_), has_full_record};
  }

 private:
  using Kind = Instruction::Kind;
  using Role = Evidence::Role;

  // Straight code that ends in a call with a PcDesc.
  struct Exit {
    std::uint32_t start, call;
    std::optional<unsigned> trap_reason;
  };

  // Where instructions start in 64 bytes of code, and the index of the first.
  struct Starts {
    std::uint64_t bits = 0;
    std::uint32_t first = 0;
  };

  [[nodiscard]] std::uint32_t index_at(std::uint32_t offset) const {
    if (offset / 64 >= starts_.size()) return kNoInstruction;
    const auto& [bits, first] = starts_[offset / 64];
    const std::uint64_t bit = std::uint64_t{1} << offset % 64;
    return (bits & bit) != 0 ? first + std::popcount(bits & (bit - 1)) : kNoInstruction;
  }

  void link() {
    for (std::uint32_t i = code_.size(); i-- > 0;) {
      Starts& starts = starts_[code_[i].offset / 64];
      starts = {starts.bits | std::uint64_t{1} << code_[i].offset % 64, i};
    }
    for (std::uint32_t i = 0; i < code_.size(); ++i) {
      const Kind kind = code_[i].kind;
      evidence_[i].falls_through = code_[i].falls_through() && i + 1 < code_.size();
      if (kind == Kind::kBranch || kind == Kind::kJump) {
        evidence_[i].target = index_at(code_[i].operand);
      }
      if (kind == Kind::kReturn) last_return_ = i;
    }
  }

  [[nodiscard]] std::uint32_t call_ending_at(std::uint32_t offset) const {
    const std::uint32_t next = offset == input_.code.bytes.size() ? code_.size() : index_at(offset);
    return next - 1 < code_.size() && code_[next - 1].kind == Kind::kCall ? next - 1
                                                                          : kNoInstruction;
  }

  // A safepoint may have no values either, so they tell the two kinds of PcDesc apart only in code
  // that has both.
  bool add_safepoints() {
    const auto& pc_descs = input_.method.pc_descs;
    const bool has_full_record = std::ranges::any_of(pc_descs, [&](const auto& desc) {
      return !desc.has_values && call_ending_at(desc.offset) == kNoInstruction;
    });
    for (const CompiledMethod::PcDesc& desc : pc_descs) {
      if (has_full_record && !desc.has_values) continue;
      std::uint32_t index = call_ending_at(desc.offset);
      if (index == kNoInstruction) index = index_at(desc.offset);
      if (index == kNoInstruction) continue;
      anchor(index, desc.scope);
      evidence_[index].is_recorded = true;
    }
    return has_full_record;
  }

  void anchor(std::uint32_t index, std::uint32_t scope) {
    evidence_[index].role = Role::kAnchor;
    evidence_[index].scope = scope;
  }

  [[nodiscard]] std::uint32_t straight_after(std::uint32_t index) const {
    if (code_[index].kind == Kind::kJump) return evidence_[index].target;
    const bool goes_on = code_[index].falls_through() && code_[index].kind != Kind::kBranch;
    return goes_on ? index + 1 : kNoInstruction;
  }

  [[nodiscard]] std::optional<Exit> exit_from(std::uint32_t start) const {
    std::optional<unsigned> trap_reason;
    std::uint32_t at = start;
    for (int steps = 0; steps < kLongestWayToCall && at < code_.size(); ++steps) {
      const Instruction& instruction = code_[at];
      if (instruction.kind == Kind::kCall) {
        if (!evidence_[at].is_recorded) break;
        // A Java method can be given such an argument too, but no trap can throw.
        if (std::ranges::binary_search(input_.code.throwing_calls, instruction.end()))
          trap_reason.reset();
        return Exit{start, at, trap_reason};
      }
      if ((instruction.writes & input_.machine.java_argument) != 0) {
        // A trap's argument is the complement of its reason and three bits of action.
        const auto reason = static_cast<unsigned>(~instruction.operand) >> 3;
        const bool is_request = instruction.kind == Kind::kConstant && reason - 1 < 31;
        trap_reason = is_request && !is_c1() ? std::optional{reason} : std::nullopt;
      }
      at = straight_after(at);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_c1() const { return input_.method.tier == FrameKind::kC1; }

  void add_check(std::uint32_t index, const Exit& exit) {
    const std::uint32_t scope = evidence_[exit.call].scope;
    anchor(index, scope);
    if (!exit.trap_reason) return;
    evidence_[index].is_before_loop = (input_.loop_trap_reasons >> *exit.trap_reason & 1) != 0;
    for (std::uint32_t at = exit.start;; at = straight_after(at)) {
      anchor(at, scope);
      evidence_[at].is_in_trap = true;
      if (at == exit.call) break;
    }
    evidence_[exit.call].falls_through = false;
  }

  void add_branch(std::uint32_t index) {
    const auto taken = exit_from(evidence_[index].target);
    // C1 puts its slow paths after the method's code.
    if (taken && (taken->trap_reason || (is_c1() && taken->start > last_return_))) {
      add_check(index, *taken);
      evidence_[index].target = kNoInstruction;
    } else if (const auto skipped = exit_from(index + 1); skipped && skipped->trap_reason) {
      add_check(index, *skipped);
    } else if (taken && !is_c1()) {
      add_slow_path(index, *taken);
    }
  }

  // It lies out of line, and comes back soon after the branch.
  void add_slow_path(std::uint32_t branch, const Exit& exit) {
    std::uint32_t jump = exit.call + 1;
    for (int steps = 0; jump < code_.size() && code_[jump].kind != Kind::kJump; ++steps) {
      if (steps == kLongestWayToCall || code_[jump].kind == Kind::kCall) return;
      jump = straight_after(jump);
    }
    const std::uint32_t back = jump < code_.size() ? evidence_[jump].target : kNoInstruction;
    const bool is_in_line = exit.start > branch && exit.start <= back;
    if (back <= branch || back - branch > kLongestFastPath || is_in_line) return;
    add_check(branch, exit);

    // The fast path of an allocation begins by moving the top of the thread's buffer.
    const auto first = code_.subspan(branch + 1, std::min(back - branch - 1, 5U));
    const bool allocates = std::ranges::any_of(first, [&](const Instruction& each) {
      return each.stores && each.address == input_.machine.java_thread;
    });
    for (std::uint32_t at = branch + 1; allocates && at < back; ++at) {
      if (evidence_[at].role == Role::kAnchor) continue;
      evidence_[at].role = Role::kTied;
      evidence_[at].scope = evidence_[branch].scope;
    }
  }

  const AnchorInput& input_;
  std::span<const Instruction> code_;
  std::vector<Evidence> evidence_;
  std::vector<Starts> starts_;
  std::uint32_t last_return_ = 0;
};

}  // namespace

Anchors find_anchors(const AnchorInput& input, std::span<const Instruction> instructions) {
  return AnchorFinder{input, instructions}.find();
}

}  // namespace jvmbpf
