#include "symbolizer/unwind/code_tracer_x86.h"

#include <algorithm>
#include <utility>

namespace jvmbpf {
namespace {

constexpr std::int64_t kTraceStepsPerByte = 4;  // Compiled code takes less than 1.
constexpr std::size_t kMaxBlamedCalls = 64;
constexpr std::size_t kMaxJumpStates = 4;

bool is_call_aligned(std::optional<std::int32_t> height) { return height && *height % 16 == 0; }

// Linkers fill with zeros, which no compiler emits as code.
bool is_filler(std::string_view code, std::uint32_t offset) {
  return offset >= code.size() ||
         (code[offset] == '\0' && (offset + 1 == code.size() || code[offset + 1] == '\0'));
}

std::int64_t destination_of(std::uint32_t offset, const X86Instruction& instruction) {
  return std::int64_t{offset} + instruction.length + instruction.value;
}

}  // namespace

CodeTracer::CodeTracer(std::string_view code, bool is_32_bit)
    : code_(code),
      is_32_bit_(is_32_bit),
      site_numbers_(code.size() / std::tuple_size_v<SiteNumbers> + 1),
      sites_(1),
      states_(1, FrameState{is_32_bit}),
      steps_left_(kTraceStepsPerByte * static_cast<std::int64_t>(code.size())) {}

CodeTracer::Site& CodeTracer::site_at(std::uint32_t offset) {
  auto& page = site_numbers_[offset / std::tuple_size_v<SiteNumbers>];
  if (!page) page = std::make_unique<SiteNumbers>();
  std::uint32_t& number = (*page)[offset % page->size()];
  if (number != 0) return sites_[number];
  number = static_cast<std::uint32_t>(sites_.size());
  return sites_.emplace_back(Site{decode_x86(code_.substr(offset), is_32_bit_)});
}

const CodeTracer::Site* CodeTracer::traced_at(std::uint32_t offset) const {
  const auto& page = site_numbers_[offset / std::tuple_size_v<SiteNumbers>];
  const std::uint32_t number = page ? (*page)[offset % page->size()] : 0;
  return number != 0 && sites_[number].state != 0 ? &sites_[number] : nullptr;
}

std::optional<std::uint32_t> CodeTracer::target_of(std::uint32_t offset, const Site& site) const {
  const X86Instruction& instruction = site.instruction;
  const auto target = static_cast<std::uint64_t>(destination_of(offset, instruction));
  if (instruction.kind < X86Instruction::kCall || instruction.kind > X86Instruction::kBranch ||
      target >= code_.size()) {
    return std::nullopt;
  }
  return static_cast<std::uint32_t>(target);
}

bool CodeTracer::looks_like_prologue(std::uint32_t offset) {
  if (code_.substr(offset).starts_with("\xf3\x0f\x1e")) offset += 4;  // endbr
  if (offset >= code_.size()) return false;
  const X86Instruction& first = site_at(offset).instruction;
  return (first.kind == X86Instruction::kPush && first.reg != NO_REGISTER) ||
         (first.kind == X86Instruction::kMove && first.reg == REG_SP && first.base == REG_SP &&
          first.value < 0);
}

bool CodeTracer::builds_frame_at(std::uint32_t offset) const {
  // Assemblers differ in which of two encodings of the move they use.
  const std::string_view rest = code_.substr(offset);
  return rest.starts_with(is_32_bit_ ? "\x55\x89\xe5" : "\x55\x48\x89\xe5") ||
         rest.starts_with(is_32_bit_ ? "\x55\x8b\xec" : "\x55\x48\x8b\xec");
}

void CodeTracer::note(Evidence evidence) {
  outcome_.evidence = std::max(outcome_.evidence, evidence);
}

CodeTracer::Step CodeTracer::arrive(std::uint32_t offset, std::uint32_t state,
                                    std::uint32_t last_call) {
  if (offset >= code_.size()) return std::nullopt;
  Site& site = site_at(offset);
  if (site.state == 0) {
    site.state = state;
    site.trace = trace_;
    site.last_call = last_call;
    reached_.push_back(&site);
    unvisited_.push_back(offset);
    return std::nullopt;
  }
  if (site.state == state) return std::nullopt;
  const auto both = states_[site.state].meet(states_[state]);
  if (!both) {
    // Of the two paths, the one that came by a call more recently is the likelier mistake.
    if (site.trace != trace_ || site.last_call == 0) return Fault{last_call};
    const auto distance = [&](std::uint32_t call) { return offset - calls_[call].offset; };
    return Fault{last_call == 0 || distance(site.last_call) < distance(last_call) ? site.last_call
                                                                                  : last_call};
  }
  if (site.trace != trace_) {
    note(Evidence::kProof);
  } else if (*both != states_[site.state]) {
    site.state = static_cast<std::uint32_t>(states_.size());
    states_.push_back(*both);
    unvisited_.push_back(offset);
  }
  return std::nullopt;
}

// A path that has run on into the next function ends as high as the call that it came by.
CodeTracer::Step CodeTracer::leave_function(const Site& site) {
  const FrameState& state = state_of(site);
  if (state.is_root()) return std::nullopt;
  if (state.is_at_entry_height() && !state.has_popped_return()) {
    outcome_.returns = true;
    note(Evidence::kProof);
    return std::nullopt;
  }
  if (!state.height()) return is_certain_ ? Step{} : Fault{site.last_call};
  for (std::uint32_t call = site.last_call; call != 0; call = calls_[call].previous) {
    if (calls_[call].height == state.height()) return Fault{call, Fault::kRanIntoFunction};
  }
  return Fault{site.last_call, state.height() == 8 ? Fault::kWordTooHigh : Fault::kDoubt};
}

// Some i386 functions pop their arguments.
std::int32_t CodeTracer::bytes_popped_by(std::uint32_t function) {
  constexpr int kMostInstructions = 128;
  std::uint32_t offset = function;
  for (int i = 0; i < kMostInstructions && offset < code_.size(); ++i) {
    const Site& site = site_at(offset);
    const X86Instruction& instruction = site.instruction;
    if (instruction.kind == X86Instruction::kReturn) return instruction.value;
    if (i % 8 == 0) --steps_left_;
    if (offset != function && site.starts_function) break;
    if (instruction.kind == X86Instruction::kJump) {
      offset = target_of(offset, site).value_or(code_.size());
    } else if (instruction.ends_block()) {
      break;
    } else {
      offset += instruction.length;
    }
  }
  return 0;
}

CodeTracer::Step CodeTracer::call(std::uint32_t offset, const Site& site, FrameState after) {
  const std::optional<std::int32_t> height = state_of(site).height();
  const auto callee = target_of(offset, site);
  const std::uint32_t next = offset + site.instruction.length;
  const bool is_padded = is_filler(code_, next) ||
                         site_at(next).instruction.kind == X86Instruction::kNop ||
                         site_at(next).instruction.kind == X86Instruction::kTrap;
  if (is_call_aligned(height)) {
    note(Evidence::kAlignedCall);
  } else if (height) {
    // Compilers leave the stack unaligned only for a function of the same source file. In 64-bit
    // code, they don't when it has been aligned before.
    const bool was_aligned = is_call_aligned(calls_[site.last_call].height);
    if (was_aligned && (!callee || !is_32_bit_)) {
      return Fault{site.last_call, *height % 16 == 4 ? Fault::kWordTooHigh : Fault::kDoubt};
    }
    if ((!callee || is_padded) && !is_certain_) return Fault{0};
    has_unaligned_call_ = true;
  }
  if (site.never_returns || (site.instruction.kind == X86Instruction::kCall &&
                             never_returning_.contains(destination_of(offset, site.instruction)))) {
    return std::nullopt;
  }
  if (is_32_bit_) {
    const std::int32_t popped = site.pops_address ? 4 : callee ? bytes_popped_by(*callee) : 0;
    after.step({X86Instruction::kMove, 0, REG_SP, REG_SP, 0, popped});
  }
  unresumed_.push_back(static_cast<std::uint32_t>(calls_.size()));
  calls_.push_back(
      {offset, site.last_call, static_cast<std::uint32_t>(states_.size()), height, is_padded});
  states_.push_back(after);
  return std::nullopt;
}

// Arguments that were pushed for a call are popped after it, unless it never returns.
bool CodeTracer::leaves_arguments(const Call& call) {
  constexpr int kMostInstructions = 16;
  const std::optional<std::int32_t> usual = calls_[call.previous].height;
  if (is_32_bit_ || !usual || !is_call_aligned(usual) || call.height <= usual) return false;
  std::uint32_t offset = call.offset;
  for (int i = 0; i < kMostInstructions && offset < code_.size(); ++i) {
    const X86Instruction& instruction = site_at(offset).instruction;
    if (instruction.kind == X86Instruction::kPop || instruction.kind == X86Instruction::kLeave ||
        instruction.reg == REG_SP) {
      break;
    }
    if (instruction.ends_block()) return !states_[call.state_after].has_frame_pointer();
    offset += instruction.length;
  }
  return false;
}

CodeTracer::Step CodeTracer::resume_after(std::uint32_t call) {
  if (leaves_arguments(calls_[call])) return std::nullopt;
  const std::uint32_t next = calls_[call].offset + site_at(calls_[call].offset).instruction.length;
  std::uint32_t code = next;
  while (code < code_.size() && site_at(code).instruction.kind == X86Instruction::kNop &&
         !site_at(code).starts_function && --steps_left_ > 0) {
    code += site_at(code).instruction.length;
  }
  if (is_filler(code_, code) || site_at(code).starts_function) return std::nullopt;
  // i386 code also begins so when it pushes the arguments of the next call.
  if (code != next && !is_32_bit_ && looks_like_prologue(code) && site_at(code).state == 0) {
    return std::nullopt;
  }
  const Site& known = site_at(code);
  const FrameState& state = states_[calls_[call].state_after];
  if (known.state != 0 && (known.trace != trace_ || !state_of(known).meet(state))) {
    return std::nullopt;  // Other code leads there, and this call says nothing against it.
  }
  return arrive(next, calls_[call].state_after, call);
}

CodeTracer::Step CodeTracer::visit(std::uint32_t offset) {
  const Site& site = site_at(offset);
  const X86Instruction& instruction = site.instruction;
  const FrameState before = state_of(site);
  // V8's builtins move their return address to make room for arguments, and then build a frame.
  const bool starts_afresh = instruction.kind == X86Instruction::kPush && builds_frame_at(offset) &&
                             (before.has_popped_return() || !before.knows_cfa());
  FrameState after = starts_afresh ? FrameState{is_32_bit_} : before;
  after.step(instruction);
  const auto number_of = [&](const FrameState& state) {
    if (state == state_of(site)) return site.state;
    states_.push_back(state);
    return static_cast<std::uint32_t>(states_.size() - 1);
  };

  if (after.is_overdrawn())
    return Fault{is_certain_ && before.has_popped_return() ? 0 : site.last_call};
  if (!is_certain_ && !after.knows_cfa()) return Fault{site.last_call};
  if (instruction.kind == X86Instruction::kMove && instruction.reg == REG_BP &&
      instruction.base == REG_SP && instruction.value == 0) {
    const bool may_be_astray = !is_certain_ || site.last_call != 0;
    if (may_be_astray && before.has_frame_pointer() && !after.has_frame_pointer()) {
      return Fault{site.last_call};
    }
    if (after.has_frame_pointer() && site.last_call == 0 &&
        after.height().value_or(0) <= (is_32_bit_ ? 8 : 16)) {
      is_certain_ = outcome_.builds_frame = true;
      note(Evidence::kProof);
    }
  }

  switch (instruction.kind) {
    case X86Instruction::kInvalid:
      return Fault{site.last_call};
    case X86Instruction::kTrap:
      return std::nullopt;
    case X86Instruction::kReturn:
    case X86Instruction::kJumpThroughGot:
      return leave_function(site);
    case X86Instruction::kIndirectJump: {
      if (before.has_popped_return()) return Fault{0};
      auto& states = outcome_.at_indirect_jumps;
      if (!before.is_at_entry_height() && !before.is_root() && states.size() < kMaxJumpStates &&
          std::ranges::none_of(
              states, [&](const FrameState& old) { return old.meet(after).has_value(); })) {
        states.push_back(after);
      }
      return std::nullopt;
    }
    case X86Instruction::kCall:
    case X86Instruction::kIndirectCall:
      return before.has_popped_return() ? Fault{0} : call(offset, site, after);
    case X86Instruction::kJump:
    case X86Instruction::kBranch: {
      const auto target = target_of(offset, site);
      Step step;
      if (target && site_at(*target).starts_function && site_at(*target).trace != trace_) {
        step = leave_function(site);
      } else if (target) {
        step = arrive(*target, number_of(after), site.last_call);
      } else if (before.has_popped_return()) {
        step = Fault{0};
      } else if (instruction.kind == X86Instruction::kJump && calls_[site.last_call].is_padded &&
                 calls_[site.last_call].height == before.height()) {
        step = Fault{site.last_call};  // The tail call of a small function after this one.
      }
      if (instruction.kind == X86Instruction::kJump ||
          (step && (step->blamed_call != 0 || !is_certain_)))
        return step;
      after.skip_branch();
      break;
    }
    default:
      break;
  }
  return arrive(offset + instruction.length, number_of(after), site.last_call);
}

// The way on from a call comes last, so that all jumps to the code after it are known by then.
std::optional<CodeTracer::Fault> CodeTracer::follow_paths(std::uint32_t start,
                                                          const FrameState& state) {
  outcome_ = {};
  has_unaligned_call_ = false;
  calls_.assign(1, Call{});
  unvisited_.clear();
  unresumed_.clear();
  states_.push_back(state);
  Step step = arrive(start, static_cast<std::uint32_t>(states_.size() - 1), 0);
  while (!step || (step->blamed_call == 0 && is_certain_)) {
    if (--steps_left_ < 0) return Fault{0};
    if (!unvisited_.empty()) {
      const std::uint32_t offset = unvisited_.back();
      unvisited_.pop_back();
      step = visit(offset);
    } else if (!unresumed_.empty()) {
      steps_left_ -= static_cast<std::int64_t>(unresumed_.size() / 64);
      const auto first = std::ranges::min_element(
          unresumed_, {}, [&](std::uint32_t call) { return calls_[call].offset; });
      const std::uint32_t call = std::exchange(*first, unresumed_.back());
      unresumed_.pop_back();
      step = resume_after(call);
    } else {
      return std::nullopt;
    }
  }
  return step;
}

// False if the fault is rather in what the trace began with.
bool CodeTracer::blame(const Fault& fault) {
  const Call& call = calls_[fault.blamed_call];
  if (fault.blamed_call == 0 || blamed_.size() == kMaxBlamedCalls ||
      (!is_certain_ && call.height && !is_call_aligned(call.height))) {
    return false;
  }
  Site& site = *blamed_.emplace_back(&site_at(call.offset));
  if (is_32_bit_ && fault.sign == Fault::kWordTooHigh && !site.pops_address) {
    site.pops_address = true;
    return true;
  }
  site.never_returns = true;
  if (fault.sign == Fault::kRanIntoFunction && site.instruction.kind == X86Instruction::kCall &&
      call.is_padded) {
    const std::int64_t callee = destination_of(call.offset, site.instruction);
    if (never_returning_.insert(callee).second) blamed_callees_.push_back(callee);
  }
  return true;
}

CodeTracer::Outcome CodeTracer::trace(std::uint32_t start, const FrameState& state,
                                      bool is_certain) {
  ++trace_;
  first_state_ = states_.size();
  reached_.clear();
  blamed_.clear();
  blamed_callees_.clear();
  is_certain_ = is_certain;
  while (const auto fault = follow_paths(start, state)) {
    if (!blame(*fault)) {
      undo();
      return {Evidence::kContradicted};
    }
    forget_paths();
  }
  if (is_certain_) note(Evidence::kProof);
  if (outcome_.evidence == Evidence::kNone && (has_unaligned_call_ || !blamed_.empty())) {
    undo();
    return {Evidence::kContradicted};
  }
  return outcome_;
}

void CodeTracer::forget_paths() {
  for (Site* site : reached_) site->state = site->trace = 0;
  reached_.clear();
  states_.resize(first_state_, FrameState{is_32_bit_});
}

void CodeTracer::undo() {
  forget_paths();
  for (Site* site : blamed_) site->never_returns = site->pops_address = false;
  for (const std::int64_t callee : blamed_callees_) never_returning_.erase(callee);
  blamed_callees_.clear();
  blamed_.clear();
}

}  // namespace jvmbpf
