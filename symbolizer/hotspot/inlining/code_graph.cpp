#include "symbolizer/hotspot/inlining/code_graph.h"

#include <algorithm>

#include "symbolizer/hotspot/inlining/data_flow.h"

namespace jvmbpf {
namespace {

static_assert(sizeof(CodeGraph::Step) == 8);

constexpr std::size_t kMaxStepsSearched = 1024;  // An unrolled loop has a few hundred.
constexpr std::size_t kMaxNeighbours = 32;

// With the code that leads into it. On x86 that is a test for overflow, which ends in a branch past
// the division, and the widening of the dividend. Some CPUs take their interrupts there.
bool is_division(std::span<const Instruction> code, std::size_t index) {
  constexpr std::size_t kLongestLeadIn = 8;
  using Kind = Instruction::Kind;
  for (std::size_t at = index; at < code.size() && at <= index + kLongestLeadIn; ++at) {
    if (code[at].kind == Kind::kDivide) {
      return at == index || (at >= 2 && code[at - 2].kind == Kind::kBranch &&
                             static_cast<std::uint32_t>(code[at - 2].operand) == code[at].end());
    }
    if (code[at].loads || code[at].stores || code[at].kind == Kind::kCall ||
        !code[at].falls_through()) {
      return false;
    }
  }
  return false;
}

CodeGraph::Operation operation_of(std::span<const Instruction> code, std::size_t index,
                                  const Evidence& evidence, const InstructionSet& machine) {
  using enum CodeGraph::Operation;
  const Instruction& instruction = code[index];
  if (instruction.kind == Instruction::Kind::kNop) return kNop;
  if (instruction.kind == Instruction::Kind::kCall) return kCall;
  if (instruction.kind == Instruction::Kind::kFence) return kFence;
  if (is_division(code, index)) return kDivide;
  const bool is_spill = (instruction.address & (machine.stack_pointer | machine.java_thread)) != 0;
  if (is_spill || instruction.kind == Instruction::Kind::kCopy ||
      instruction.kind == Instruction::Kind::kConstant) {
    return kMove;
  }
  if (!instruction.loads || instruction.address == 0) return kOther;
  return evidence.is_indexed ? kArrayLoad : kFieldLoad;
}

}  // namespace

CodeGraph CodeGraph::decode(const AnchorInput& input) {
  if (input.code.bytes.size() > 1 << 20 || input.method.scopes.size() > 1 << 17) return {};
  const std::vector<Instruction> code = input.machine.decode(input.code.bytes);
  auto [evidence, has_full_record] = find_anchors(input, code);
  follow_checked_values(input.machine, code, evidence);

  std::vector<std::uint32_t> step_of(code.size());
  std::uint32_t steps = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const bool is_same_trap = i > 0 && evidence[i].is_in_trap && evidence[i - 1].is_in_trap &&
                              evidence[i - 1].falls_through;
    step_of[i] = is_same_trap ? steps - 1 : steps++;
  }
  if (steps > 1 << 16) return {};

  CodeGraph graph;
  graph.code_size_ = static_cast<std::uint32_t>(input.code.bytes.size());
  graph.has_full_record_ = has_full_record;
  graph.steps_.reserve(steps);
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (step_of[i] < graph.steps_.size()) continue;
    const Evidence& known = evidence[i];
    const std::uint32_t target =
        known.target == kNoInstruction || known.is_in_trap ? 0 : step_of[known.target];
    if (target != 0) graph.jumps_.push_back(target << 16 | step_of[i]);
    graph.steps_.push_back(Step{.offset = code[i].offset,
                                .scope = known.scope,
                                .target = target,
                                .role = known.role,
                                .falls_through = known.falls_through && !known.is_in_trap,
                                .operation = operation_of(code, i, known, input.machine),
                                .is_recorded = known.is_recorded,
                                .is_before_loop = known.is_before_loop,
                                .follows_check = known.follows_check,
                                .precedes_check = known.precedes_check});
  }
  std::ranges::sort(graph.jumps_);
  graph.jumps_.shrink_to_fit();
  for (const std::uint32_t jump : graph.jumps_) graph.steps_[jump >> 16].is_jumped_to = true;
  return graph;
}

template <typename Visit>
void CodeGraph::for_each_jump_to(std::uint32_t step, const Visit& visit) const {
  if (!steps_[step].is_jumped_to) return;
  auto jump = std::ranges::lower_bound(jumps_, step << 16);
  for (; jump != jumps_.end() && *jump >> 16 == step; ++jump) visit(*jump & 0xffff);
}

std::optional<std::uint32_t> CodeGraph::step_before(std::uint32_t pc_offset) const {
  if (pc_offset >= code_size_) return std::nullopt;
  const auto after = std::ranges::partition_point(
      steps_, [&](const Step& step) { return step.offset <= pc_offset; });
  const auto at = static_cast<std::uint32_t>(after - steps_.begin()) - 1;
  if (at == 0 || steps_[at].offset != pc_offset) return at;
  const Step& previous = steps_[at - 1];
  // The head of a loop is padded, and mostly reached from the loop's end.
  const bool is_padding = previous.operation == Operation::kNop && steps_[at].is_jumped_to;
  if (previous.falls_through && !is_padding) return at - 1;
  std::uint32_t source = at;
  int sources = 0;
  for_each_jump_to(at, [&](std::uint32_t from) { source = from, ++sources; });
  return sources == 1 ? source : at;
}

template <typename ForEachNext>
CodeGraph::Neighbours CodeGraph::search(std::uint32_t start,
                                        const ForEachNext& for_each_next) const {
  Neighbours found;
  std::vector<bool> is_seen(steps_.size());
  std::vector<std::pair<std::uint32_t, std::uint32_t>> queue{{start, 0}};
  const auto add = [&](const Step* anchor, std::uint32_t distance) {
    if (found.nearest_first.size() < kMaxNeighbours)
      found.nearest_first.push_back({anchor, distance});
  };
  for (std::size_t i = 0; i < queue.size() && i < kMaxStepsSearched; ++i) {
    const Operation operation = steps_[queue[i].first].operation;
    const bool does_work = operation != Operation::kMove && operation != Operation::kNop;
    const std::uint32_t distance = queue[i].second + (does_work ? 1 : 0);
    bool is_end = true;
    for_each_next(queue[i].first, [&](std::uint32_t next) {
      is_end = false;
      found.is_in_loop |= next == start;
      if (next == start || is_seen[next]) return;
      is_seen[next] = true;
      if (steps_[next].role == Evidence::Role::kAnchor) return add(&steps_[next], distance);
      queue.emplace_back(next, distance);
    });
    if (is_end) add(nullptr, distance);
  }
  if (found.nearest_first.empty()) add(nullptr, kMaxStepsSearched);
  return found;
}

CodeGraph::Neighbours CodeGraph::anchors_before(std::uint32_t step) const {
  return search(step, [&](std::uint32_t at, const auto& visit) {
    if (at > 0 && steps_[at - 1].falls_through) visit(at - 1);
    for_each_jump_to(at, visit);
  });
}

CodeGraph::Neighbours CodeGraph::anchors_after(std::uint32_t step) const {
  return search(step, [&](std::uint32_t at, const auto& visit) {
    if (steps_[at].falls_through) visit(at + 1);
    if (steps_[at].target != 0) visit(steps_[at].target);
  });
}

std::size_t CodeGraph::bytes() const {
  return sizeof(*this) + steps_.size() * sizeof(Step) + jumps_.size() * sizeof(jumps_[0]);
}

}  // namespace jvmbpf
