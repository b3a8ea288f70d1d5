// Follows every path through a piece of x86 code, to learn the frame at each instruction.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "symbolizer/unwind/frame_state_x86.h"

namespace jvmbpf {

class CodeTracer {
 public:
  struct Site {
    X86Instruction instruction;
    std::uint32_t state = 0;  // 0 until a trace reaches it.
    std::uint32_t trace = 0;
    std::uint32_t last_call = 0;  // On the first path that reached it.
    bool starts_function = false;
    bool never_returns = false;  // These two are of a call.
    bool pops_address = false;   // In i386, a function that returns a structure does.
  };

  // What speaks for the frame that a trace began with.
  enum class Evidence {
    kContradicted,
    kNone,
    kAlignedCall,  // The stack is aligned for a call, as the ABI asks.
    kProof,        // It builds a frame pointer, returns in balance, or joins known code.
  };

  struct Outcome {
    Evidence evidence = Evidence::kNone;
    bool returns = false;
    bool builds_frame = false;
    std::vector<FrameState> at_indirect_jumps;
  };

  CodeTracer(std::string_view code, bool is_32_bit);

  // Decodes the instruction if this is the first look at it.
  Site& site_at(std::uint32_t offset);
  // Null unless a trace has reached an instruction that starts there.
  [[nodiscard]] const Site* traced_at(std::uint32_t offset) const;
  [[nodiscard]] const FrameState& state_of(const Site& site) const { return states_[site.state]; }
  // Where a direct jump or call leads, if that is within the code.
  [[nodiscard]] std::optional<std::uint32_t> target_of(std::uint32_t offset,
                                                       const Site& site) const;

  // Whether the code there begins as a prologue does.
  bool looks_like_prologue(std::uint32_t offset);
  // Whether it pushes the frame pointer and sets it, which is done just below a return address.
  [[nodiscard]] bool builds_frame_at(std::uint32_t offset) const;

  // Supposes that `state` holds at `start`. What follows from it stands until undo(). If it
  // `is_certain`, a path that contradicts it is left out instead.
  Outcome trace(std::uint32_t start, const FrameState& state, bool is_certain);
  void undo();
  [[nodiscard]] std::uint32_t last_trace() const { return trace_; }

 private:
  // A call, and the way on from it, which is a mistake if the callee never returns.
  struct Call {
    std::uint32_t offset = 0;
    std::uint32_t previous = 0;
    std::uint32_t state_after = 0;
    std::optional<std::int32_t> height;
    bool is_padded = false;  // What follows is aligned, as a function or a loop is.
  };
  // Why a path can't go on.
  struct Fault {
    std::uint32_t blamed_call;  // 0 if no call can be what misled it.
    enum { kDoubt, kRanIntoFunction, kWordTooHigh } sign = kDoubt;
  };
  using Step = std::optional<Fault>;

  std::optional<Fault> follow_paths(std::uint32_t start, const FrameState& state);
  Step visit(std::uint32_t offset);
  Step arrive(std::uint32_t offset, std::uint32_t state, std::uint32_t last_call);
  Step leave_function(const Site& site);
  Step call(std::uint32_t offset, const Site& site, FrameState after);
  bool leaves_arguments(const Call& call);
  Step resume_after(std::uint32_t call);
  std::int32_t bytes_popped_by(std::uint32_t function);
  bool blame(const Fault& fault);
  void note(Evidence evidence);
  void forget_paths();

  std::string_view code_;
  bool is_32_bit_;
  // By offset. Most of the code around the part that is wanted is never looked at.
  using SiteNumbers = std::array<std::uint32_t, 1024>;
  std::vector<std::unique_ptr<SiteNumbers>> site_numbers_;
  absl::flat_hash_set<std::int64_t> never_returning_;  // Callees, which may lie outside the code.
  std::deque<Site> sites_;
  std::vector<FrameState> states_;
  std::int64_t steps_left_;

  // Of the last trace.
  std::uint32_t trace_ = 0;
  bool is_certain_ = false;
  bool has_unaligned_call_ = false;
  Outcome outcome_;
  std::size_t first_state_ = 0;
  std::vector<Site*> reached_, blamed_;
  std::vector<std::int64_t> blamed_callees_;
  std::vector<Call> calls_;
  std::vector<std::uint32_t> unvisited_, unresumed_;
};

}  // namespace jvmbpf
