// Finds where functions and the cases of their switches begin, with no help from symbols. Each is a
// supposition that the tracer bears out or refutes.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"
#include "symbolizer/unwind/code_tracer_x86.h"
#include "symbolizer/unwind/derived_rules.h"

namespace jvmbpf {
namespace {

using namespace std::string_view_literals;
using TraceEvidence = CodeTracer::Evidence;

struct SignalTrampoline {
  bool is_32_bit;
  std::string_view code;  // Makes the system call that returns from a handler.
  std::int32_t saved_sp;  // For signal_rule().
};
constexpr std::array kSignalTrampolines{
    SignalTrampoline{false, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, 0},
    SignalTrampoline{false, "\xb8\x0f\0\0\0\x0f\x05"sv, 0},
    SignalTrampoline{true, "\xb8\xad\0\0\0\xcd\x80"sv, 188},
    SignalTrampoline{true, "\x58\xb8\x77\0\0\0\xcd\x80"sv, 32},
    SignalTrampoline{true, "\xb8\x77\0\0\0\xcd\x80"sv, 28}};

const SignalTrampoline* signal_trampoline_at(const UntabledCode& code, std::size_t offset) {
  const std::string_view rest = code.bytes.substr(offset);
  const auto* found = std::ranges::find_if(kSignalTrampolines, [&](const SignalTrampoline& each) {
    return each.is_32_bit == code.is_32_bit && rest.starts_with(each.code);
  });
  return found != kSignalTrampolines.end() ? found : nullptr;
}

bool is_filler_byte(char byte) { return byte == '\0' || byte == '\xcc'; }

// Such a gap follows most functions that have a table.
bool is_only_padding(const UntabledCode& code, std::size_t to) {
  if (code.start != UntabledCode::Start::kBetweenFunctions || code.program_entry) return false;
  std::size_t offset = 0;
  while (offset < to) {
    const X86Instruction instruction = decode_x86(code.bytes.substr(offset), code.is_32_bit);
    const bool is_filler = is_filler_byte(code.bytes[offset]);
    if (!is_filler && instruction.kind != X86Instruction::kNop) return false;
    offset += is_filler ? 1 : instruction.length;
  }
  return offset == to && signal_trampoline_at(code, to) == nullptr;
}

class FunctionSearch {
 public:
  explicit FunctionSearch(const UntabledCode& code)
      : code_(code), tracer_(code.bytes, code.is_32_bit), at_entry_(code.is_32_bit) {}

  void search(std::uint32_t from, std::uint32_t to);
  std::vector<UnwindRow> rows(std::uint32_t from, std::uint32_t to);

 private:
  std::uint32_t padding_at(std::uint32_t offset);
  std::uint32_t end_of_block(std::uint32_t offset, std::uint32_t limit);
  void find_callees(std::uint32_t from, std::uint32_t to);
  void trace_program_entry(std::uint32_t offset);
  void keep(const CodeTracer::Outcome& outcome, std::uint32_t function);
  bool lies_within(std::uint32_t offset, std::uint32_t function);
  bool trace_block(std::uint32_t offset, std::uint32_t function, bool follows_known_code);
  void trace_blocks(std::uint32_t from, std::uint32_t to);

  const UntabledCode& code_;
  CodeTracer tracer_;
  const FrameState at_entry_;
  std::vector<std::uint32_t> callees_;
  std::uint32_t first_function_ = UINT32_MAX;
  // A function goes by the number of its first trace.
  absl::flat_hash_map<std::uint32_t, std::uint32_t> function_of_case_;
  absl::flat_hash_map<std::uint32_t, std::vector<FrameState>> at_indirect_jumps_;
};

// Its length, or 0.
std::uint32_t FunctionSearch::padding_at(std::uint32_t offset) {
  if (is_filler_byte(code_.bytes[offset])) return 1;
  const X86Instruction& instruction = tracer_.site_at(offset).instruction;
  return instruction.kind == X86Instruction::kNop ? instruction.length : 0;
}

std::uint32_t FunctionSearch::end_of_block(std::uint32_t offset, std::uint32_t limit) {
  for (;;) {
    const X86Instruction& instruction = tracer_.site_at(offset).instruction;
    for (const std::uint32_t end = offset + instruction.length; offset < end;) {
      if (++offset >= limit || tracer_.traced_at(offset) != nullptr) return offset;
    }
    if (instruction.ends_block() || tracer_.builds_frame_at(offset) ||
        (instruction.kind == X86Instruction::kCall && padding_at(offset) != 0)) {
      return offset;
    }
  }
}

void FunctionSearch::find_callees(std::uint32_t from, std::uint32_t to) {
  bool may_be_padding = true;
  for (std::uint32_t offset = from; offset < to;) {
    if (const std::uint32_t padding = may_be_padding ? padding_at(offset) : 0) {
      offset += padding;
      continue;
    }
    const CodeTracer::Site& site = tracer_.site_at(offset);
    const auto target = tracer_.target_of(offset, site);
    if (target && site.instruction.kind == X86Instruction::kCall &&
        !std::exchange(tracer_.site_at(*target).starts_function, true)) {
      callees_.push_back(*target);
    }
    may_be_padding = site.instruction.ends_block();
    offset += site.instruction.length;
  }
}

// Some linkers give a library an entry too, at whichever function comes first.
void FunctionSearch::trace_program_entry(std::uint32_t offset) {
  const bool returns = tracer_.trace(offset, at_entry_, false).returns;
  tracer_.undo();
  if (!returns) tracer_.trace(offset, FrameState::root(code_.is_32_bit), true);
}

void FunctionSearch::keep(const CodeTracer::Outcome& outcome, std::uint32_t function) {
  constexpr std::size_t kMostStates = 4;
  if (function != tracer_.last_trace()) function_of_case_[tracer_.last_trace()] = function;
  for (const FrameState& state : outcome.at_indirect_jumps) {
    auto& states = at_indirect_jumps_[function];
    const auto is_alike = [&](const FrameState& old) { return old.meet(state).has_value(); };
    if (states.size() < kMostStates && std::ranges::none_of(states, is_alike)) {
      states.push_back(state);
    }
  }
}

// Whether more of the function's body follows.
bool FunctionSearch::lies_within(std::uint32_t offset, std::uint32_t function) {
  const std::size_t limit = std::min<std::size_t>(code_.bytes.size(), offset + 4096);
  for (; offset < limit; ++offset) {
    const CodeTracer::Site* site = tracer_.traced_at(offset);
    if (site == nullptr) continue;
    const auto owner = function_of_case_.find(site->trace);
    return (owner != function_of_case_.end() ? owner->second : site->trace) == function &&
           !tracer_.state_of(*site).is_at_entry_height();
  }
  return false;
}

// Code that nothing jumps to is a function, or a case of a switch in the function before it.
bool FunctionSearch::trace_block(std::uint32_t offset, std::uint32_t function,
                                 bool follows_known_code) {
  std::vector<FrameState> choices{at_entry_};
  // glibc ends the table of clone just before its system call.
  if (tracer_.site_at(offset).instruction.kind == X86Instruction::kSystemCall) {
    choices[0].step({X86Instruction::kSetCloneNumber});
  }
  if (const auto jumps = at_indirect_jumps_.find(function); jumps != at_indirect_jumps_.end()) {
    choices.insert(choices.end(), jumps->second.begin(), jumps->second.end());
  }
  const bool has_prologue = tracer_.looks_like_prologue(offset);
  const auto accept = [&](std::size_t choice, const CodeTracer::Outcome& outcome) {
    keep(outcome, choice == 0 ? tracer_.last_trace() : function);
    if (choice == 0 && (outcome.builds_frame || (outcome.returns && has_prologue))) {
      first_function_ = std::min(first_function_, offset);
    }
    return true;
  };
  std::vector<TraceEvidence> evidence;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const CodeTracer::Outcome outcome = tracer_.trace(offset, choices[i], false);
    if (outcome.evidence == TraceEvidence::kProof) return accept(i, outcome);
    evidence.push_back(outcome.evidence);
    tracer_.undo();
  }
  if (evidence[0] == TraceEvidence::kNone && has_prologue) {
    std::replace(evidence.begin() + 1, evidence.end(), TraceEvidence::kNone,
                 TraceEvidence::kContradicted);
    follows_known_code |= offset >= first_function_;
  } else if (evidence.size() > 1 && evidence[0] == TraceEvidence::kNone &&
             lies_within(offset, function)) {
    evidence[0] = TraceEvidence::kContradicted;
  }
  const auto best = std::ranges::max_element(evidence);
  if (*best == TraceEvidence::kContradicted || std::ranges::count(evidence, *best) > 1 ||
      (*best == TraceEvidence::kNone && !follows_known_code)) {
    return false;
  }
  const auto choice = static_cast<std::size_t>(best - evidence.begin());
  return accept(choice, tracer_.trace(offset, choices[choice], false));
}

void FunctionSearch::trace_blocks(std::uint32_t from, std::uint32_t to) {
  const bool starts_in_step = from == 0 && code_.start != UntabledCode::Start::kAnywhere;
  bool follows_known_code = starts_in_step;
  std::uint32_t function = 0;
  // The first bytes may be the end of an instruction.
  std::uint32_t offset = starts_in_step || from == to ? from : end_of_block(from, to);
  while (offset < to) {
    if (const CodeTracer::Site* site = tracer_.traced_at(offset)) {
      const auto owner = function_of_case_.find(site->trace);
      const std::uint32_t next = owner != function_of_case_.end() ? owner->second : site->trace;
      // Cases that need no frame look like functions, so the switch's function is remembered.
      if (site->starts_function || !tracer_.state_of(*site).is_at_entry_height()) function = next;
      follows_known_code = starts_in_step || offset >= first_function_;
      offset += site->instruction.length;
    } else if (const std::uint32_t padding = padding_at(offset)) {
      offset += padding;
    } else if (const SignalTrampoline* trampoline = signal_trampoline_at(code_, offset)) {
      offset += trampoline->code.size();
    } else if (!trace_block(offset, function, follows_known_code) ||
               tracer_.traced_at(offset) == nullptr) {
      follows_known_code = false;
      if (tracer_.looks_like_prologue(offset) && !code_.is_32_bit) function = 0;
      offset = end_of_block(offset, to);
    }
  }
}

void FunctionSearch::search(std::uint32_t from, std::uint32_t to) {
  if (code_.start == UntabledCode::Start::kFunction) callees_.push_back(0);
  // Looks further back only until it has seen a function begin.
  std::uint32_t searched = to;
  for (const std::size_t margin : {2UL << 10, 16UL << 10, UntabledCode::kBytesBefore}) {
    const auto start = static_cast<std::uint32_t>(from - std::min<std::size_t>(from, margin));
    find_callees(start, searched);
    if (code_.program_entry && *code_.program_entry - start < searched - start) {
      trace_program_entry(static_cast<std::uint32_t>(*code_.program_entry));
    }
    for (const std::uint32_t callee : callees_) {
      if (callee < start || callee >= to || tracer_.traced_at(callee) != nullptr) continue;
      const CodeTracer::Outcome outcome = tracer_.trace(callee, at_entry_, true);
      keep(outcome, tracer_.last_trace());
      first_function_ = std::min(first_function_, callee);
    }
    if (first_function_ > from) trace_blocks(start, from);
    searched = start;
    if (start == 0 || first_function_ <= from) break;
  }
  trace_blocks(searched, to);
}

// Padding gets the rule of the code that it runs into.
std::vector<UnwindRow> FunctionSearch::rows(std::uint32_t from, std::uint32_t to) {
  std::vector<UnwindRow> rows;
  std::uint32_t covered = from;
  const auto cover = [&](std::uint32_t end, const unwind_rule& rule) {
    if (end <= covered) return;
    if (covered < to &&
        (rows.empty() || std::memcmp(&rows.back().rule, &rule, sizeof(rule)) != 0)) {
      rows.push_back({covered, rule});
    }
    covered = end;
  };
  constexpr std::uint32_t kLongestInstruction = 15;
  const std::size_t limit = std::min<std::size_t>(code_.bytes.size(), to + 1);
  std::uint32_t state = 0;
  unwind_rule rule{};
  for (std::uint32_t offset = from - std::min(from, kLongestInstruction); offset < limit;) {
    if (const CodeTracer::Site* site = tracer_.traced_at(offset)) {
      if (std::exchange(state, site->state) != site->state) rule = tracer_.state_of(*site).rule();
      cover(offset += site->instruction.length, rule);
    } else if (const SignalTrampoline* trampoline = signal_trampoline_at(code_, offset)) {
      const bool starts_with_pop = trampoline->code[0] == '\x58';
      offset += starts_with_pop ? 1 : trampoline->code.size();
      // During the system call, the pc is past it. In musl that is at code with no rule of its own.
      if (!starts_with_pop && offset < code_.bytes.size() &&
          (padding_at(offset) != 0 || tracer_.traced_at(offset) == nullptr ||
           tracer_.site_at(offset).instruction.kind == X86Instruction::kTrap)) {
        ++offset;
      }
      cover(offset, signal_rule(code_.is_32_bit, trampoline->saved_sp));
    } else if (offset < from) {
      ++offset;
    } else if (const std::uint32_t padding = padding_at(offset)) {
      const std::uint32_t end = offset + padding;
      while (++offset < std::min<std::size_t>(end, limit) && tracer_.traced_at(offset) == nullptr) {
      }
    } else {
      cover(offset = end_of_block(offset, static_cast<std::uint32_t>(limit)),
            plain_rule(CFA_UNKNOWN));
    }
  }
  cover(to, plain_rule(CFA_UNKNOWN));
  return rows;
}

}  // namespace

std::vector<UnwindRow> derive_rules(const UntabledCode& code, std::size_t from, std::size_t to) {
  if (is_only_padding(code, to))
    return {{static_cast<std::uint32_t>(from), plain_rule(CFA_UNKNOWN)}};
  FunctionSearch search{code};
  search.search(static_cast<std::uint32_t>(from), static_cast<std::uint32_t>(to));
  return search.rows(static_cast<std::uint32_t>(from), static_cast<std::uint32_t>(to));
}

}  // namespace jvmbpf
