// What is kept of an nmethod's instructions once they are decoded: eight bytes for each.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolizer/hotspot/inlining/anchors.h"

namespace jvmbpf {

class CodeGraph {
 public:
  enum class Operation : std::uint8_t {
    kOther,
    kNop,
    kCall,
    kFieldLoad,
    kArrayLoad,
    kMove,
    kDivide,
    kFence
  };

  // An instruction, or a whole way to a trap. The members are those of Evidence.
  struct Step {
    std::uint64_t offset : 20;
    std::uint64_t scope : 17;
    std::uint64_t target : 16;  // 0 for none.
    Evidence::Role role : 2;
    bool falls_through : 1;
    Operation operation : 3;
    bool is_jumped_to : 1, is_recorded : 1, is_before_loop : 1;
    bool follows_check : 1, precedes_check : 1;
  };

  // An anchor that control reaches with no other on the way. Null for the code's entry or exit.
  struct Neighbour {
    const Step* anchor;
    std::uint32_t distance;  // In instructions that do work, which moves and spills do not.
  };
  struct Neighbours {
    std::vector<Neighbour> nearest_first;  // At least one.
    bool is_in_loop = false;               // In one that has no anchor.
  };

  // Empty for code too large for Step's fields.
  static CodeGraph decode(const AnchorInput& input);

  // The one that a sample at `pc_offset` has waited for. A timer interrupts after the slow
  // instruction, and after a jump that is not the one before.
  [[nodiscard]] std::optional<std::uint32_t> step_before(std::uint32_t pc_offset) const;
  [[nodiscard]] Neighbours anchors_before(std::uint32_t step) const;
  [[nodiscard]] Neighbours anchors_after(std::uint32_t step) const;

  [[nodiscard]] const Step& operator[](std::uint32_t step) const { return steps_[step]; }
  [[nodiscard]] bool has_full_record() const { return has_full_record_; }
  [[nodiscard]] std::size_t bytes() const;

 private:
  template <typename Visit>
  void for_each_jump_to(std::uint32_t step, const Visit& visit) const;
  template <typename ForEachNext>
  Neighbours search(std::uint32_t start, const ForEachNext& for_each_next) const;

  std::vector<Step> steps_;
  std::vector<std::uint32_t> jumps_;  // The step jumped to above the one that jumps, sorted.
  std::uint32_t code_size_ = 0;
  bool has_full_record_ = false;
};

}  // namespace jvmbpf
