#include "symbolizer/hotspot/inlining/inference.h"

#include <algorithm>
#include <span>

#include "symbolizer/hotspot/inlining/bytecode_paths.h"

namespace jvmbpf {
namespace {

using Basis = Attribution::Basis;
constexpr std::uint32_t kOuterMethod = CompiledMethod::kNoScope;

// The compiler mixes the instructions of neighbours, so a stretch this short says nothing of them.
constexpr std::uint32_t kShortStretch = 12;
constexpr std::uint32_t kVeryLongStretch = 32;  // Worth reading the methods that it calls.

// Scopes from the outermost on.
using ScopeChain = std::vector<std::uint32_t>;

ScopeChain chain_of(const CompiledMethod& method, std::uint32_t scope) {
  ScopeChain chain;
  for (; scope != kOuterMethod; scope = method.scopes[scope].caller) chain.push_back(scope);
  if (chain.empty()) return {kOuterMethod};
  std::ranges::reverse(chain);
  return chain;
}

// How many frames two chains share. In the last of them they may be at different bytecodes.
std::size_t shared_frames(const CompiledMethod& method, const ScopeChain& a, const ScopeChain& b) {
  std::size_t depth = 1;
  while (depth < a.size() && depth < b.size() && a[depth - 1] == b[depth - 1] &&
         method.scopes[a[depth]].method == method.scopes[b[depth]].method) {
    ++depth;
  }
  return depth;
}

// The scope on the way to `inner` that is in a method which `call` has inlined, if there is one.
std::optional<std::uint32_t> scope_called_by(const CompiledMethod& method, std::uint32_t call,
                                             std::uint32_t inner) {
  for (; inner != kOuterMethod; inner = method.scopes[inner].caller) {
    if (method.scopes[inner].caller == call) return inner;
  }
  return std::nullopt;
}

// The code from an anchor before an instruction to one after it. The program leaves the frames of
// the first, goes on in one that they share, and enters the frames of the second.
class Stretch {
 public:
  Stretch(const CompiledMethod& method, const CodeGraph& graph, std::uint32_t step,
          MethodReader& reader)
      : method_(method), step_(graph[step]), reader_(reader) {
    const CodeGraph::Neighbours after = graph.anchors_after(step);
    is_in_loop_ = after.is_in_loop;
    choose_ends(ends_of(graph.anchors_before(step)), ends_of(after));
  }

  Attribution attribute() {
    // If the shared frame has no room for it, a loop in a caller has entered that frame again.
    for (std::size_t depth = shared_; depth > 0; --depth) {
      for (const bool may_repeat : {false, true}) {
        if (may_repeat ? !is_in_loop_ : is_between_copies_of_loop()) continue;
        if (const auto found = attribute_within(depth, may_repeat)) return *found;
      }
    }
    // So the compiler has moved the code here, from a frame that this one is inlined into.
    return {.scope = is_long() ? kOuterMethod : before_.chain[shared_ - 1]};
  }

 private:
  struct End {
    const CodeGraph::Step* anchor = nullptr;
    std::uint32_t distance = 0;
    ScopeChain chain;
    bool is_at_entry = false;  // Of the last method in `chain`.
  };
  // The part of the stretch that lies in one frame.
  struct Segment {
    enum class Side : std::uint8_t { kLeft, kShared, kEntered } side;
    std::size_t depth;
    BytecodeWork work;  // With that of `callees`, if they are known.
    BytecodeWork own{};
    std::optional<std::vector<Callee>> callees{};
  };

  [[nodiscard]] std::vector<End> ends_of(const CodeGraph::Neighbours& neighbours) const {
    std::vector<End> ends;
    for (const auto& [anchor, distance] : neighbours.nearest_first) {
      const auto scope =
          anchor != nullptr ? static_cast<std::uint32_t>(anchor->scope) : kOuterMethod;
      ends.push_back({anchor, distance, chain_of(method_, scope)});
    }
    return ends;
  }

  // A check of a call's receiver is the last thing before the callee.
  [[nodiscard]] std::optional<End> entry_after(const End& before, const End& after) const {
    if (before.anchor == nullptr || before.anchor->is_recorded || before.anchor->is_before_loop) {
      return std::nullopt;
    }
    const auto callee = scope_called_by(method_, before.chain.back(), after.chain.back());
    if (!callee) return std::nullopt;
    return End{before.anchor, before.distance, chain_of(method_, *callee), true};
  }

  // Code between two anchors of one frame is in that frame, wherever else its other paths lead.
  void choose_ends(const std::vector<End>& befores, const std::vector<End>& afters) {
    for (const End& anchor : befores) {
      for (const End& after : afters) {
        const auto entry = entry_after(anchor, after);
        const End& before = entry ? *entry : anchor;
        const std::size_t shared = shared_frames(method_, before.chain, after.chain);
        // Each pair is on some path through the instruction, and a deeper one says more.
        if (std::pair{shared, before.chain.size() + after.chain.size()} <=
            std::pair{shared_, before_.chain.size() + after_.chain.size()}) {
          continue;
        }
        shared_ = shared;
        before_ = before;
        after_ = after;
      }
    }
  }

  [[nodiscard]] std::string bytecodes_of(std::uint32_t scope) const {
    return reader_.bytecodes(method_.method_of(scope));
  }
  [[nodiscard]] bool is_array_load() const {
    return step_.operation == CodeGraph::Operation::kArrayLoad;
  }
  [[nodiscard]] bool is_division() const {
    return step_.operation == CodeGraph::Operation::kDivide;
  }
  [[nodiscard]] bool is_fence() const { return step_.operation == CodeGraph::Operation::kFence; }
  [[nodiscard]] bool is_leaf_call() const { return step_.operation == CodeGraph::Operation::kCall; }
  [[nodiscard]] std::uint32_t length() const { return before_.distance + after_.distance; }
  // C2 runs a loop's first and last rounds with their checks, and the rest without.
  [[nodiscard]] bool is_between_copies_of_loop() const {
    return is_in_loop_ && before_.anchor != nullptr && after_.anchor != nullptr &&
           before_.anchor->scope == after_.anchor->scope;
  }
  [[nodiscard]] bool is_long() const {
    return is_in_loop_ || is_leaf_call() || length() > kShortStretch;
  }

  [[nodiscard]] std::optional<std::uint16_t> bci_of(const End& end, std::size_t depth) const {
    if (end.anchor == nullptr || (end.is_at_entry && depth == end.chain.size()))
      return std::nullopt;
    return method_.scopes[end.chain[depth - 1]].bci;
  }
  // A check comes before the work of its bytecode, and a call is that work.
  [[nodiscard]] bool has_work_left(std::size_t depth) const {
    return bci_of(before_, depth) && depth == before_.chain.size() &&
           before_.anchor->operation != CodeGraph::Operation::kCall;
  }

  [[nodiscard]] std::optional<BytecodeWork> shared_work(std::size_t depth, bool may_repeat) const {
    const std::string code = bytecodes_of(before_.chain[depth - 1]);
    const BytecodePaths paths{bci_of(before_, depth), bci_of(after_, depth), has_work_left(depth),
                              may_repeat};
    auto work = work_on(code, paths);
    const bool is_one_bytecode =
        paths.from && paths.from == paths.to && depth == shared_ && !may_repeat;
    if (!work && is_one_bytecode) work.emplace();
    // What the second anchor checks may be computed by its own bytecode.
    if (work && paths.to && (is_one_bytecode || depth == after_.chain.size())) {
      if (is_one_bytecode) work->may |= work_at(code, *paths.to);
      work->add_bci(*paths.to);
    }
    return work;
  }

  // In the order in which they run. None if the frame at `depth` has no path between the anchors.
  [[nodiscard]] std::vector<Segment> segments(std::size_t depth, bool may_repeat) const {
    const auto shared = shared_work(depth, may_repeat);
    if (!shared) return {};
    std::vector<Segment> all;
    const auto add = [&](Segment::Side side, const End& end, std::size_t at, BytecodePaths paths) {
      // With no path, an exception has taken one.
      const auto work = work_on(bytecodes_of(end.chain[at - 1]), paths);
      all.push_back({side, at, work.value_or(any_work())});
    };
    for (std::size_t at = before_.chain.size(); at > depth; --at) {
      add(Segment::Side::kLeft, before_, at, {bci_of(before_, at), {}, has_work_left(at)});
    }
    all.push_back({Segment::Side::kShared, depth, *shared});
    for (std::size_t at = depth + 1; at <= after_.chain.size(); ++at) {
      add(Segment::Side::kEntered, after_, at, {{}, bci_of(after_, at)});
    }
    return all;
  }

  static constexpr BytecodeWork::Kinds kUnbounded =
      BytecodeWork::kInvoke | BytecodeWork::kRuntime | BytecodeWork::kLoop;

  static std::uint32_t room_in(std::span<const Segment> segments) {
    std::uint32_t room = 2;
    for (const Segment& each : segments) {
      room += (each.work.may & kUnbounded) != 0 ? UINT16_MAX : each.work.most * 3 / 2;
    }
    return room;
  }

  // What a loop, a call, a load, a fence or a division needs. 0 for what could come from anything.
  [[nodiscard]] BytecodeWork::Kinds kinds_needed() const {
    if (is_in_loop_) return kUnbounded;
    if (is_division()) return BytecodeWork::kDivide | BytecodeWork::kInvoke;
    // An intrinsic, a collector's barrier, or a volatile store.
    if (is_leaf_call() || is_fence()) {
      return BytecodeWork::kInvoke | BytecodeWork::kRuntime | BytecodeWork::kStore;
    }
    return is_array_load() ? BytecodeWork::kArrayLoad | BytecodeWork::kInvoke : 0;
  }

  [[nodiscard]] bool can_hold_step(std::span<const Segment> all, std::size_t index) const {
    if (kinds_needed() != 0) return (all[index].work.may & kinds_needed()) != 0;
    return !is_long() || (before_.distance <= room_in(all.first(index + 1)) &&
                          after_.distance <= room_in(all.subspan(index)));
  }

  [[nodiscard]] bool can_fill_stretch(const BytecodeWork& work) const {
    if (kinds_needed() != 0) return (work.may & kinds_needed()) != 0;
    return (work.may & kUnbounded) != 0 || 2 * work.most >= length();
  }

  [[nodiscard]] const End& end_of(const Segment& segment) const {
    return segment.side == Segment::Side::kEntered ? after_ : before_;
  }
  [[nodiscard]] std::uint32_t scope_of(const Segment& segment) const {
    return end_of(segment).chain[segment.depth - 1];
  }

  void look_into_calls(Segment& segment) {
    segment.own = segment.work;
    segment.callees = callees_.find(method_.method_of(scope_of(segment)), segment.work.invokes);
    if (segment.callees) segment.work = with_callees(segment.own, *segment.callees);
  }

  // The one that the instruction must be of, if the segment's own code can't explain it.
  [[nodiscard]] const Callee* only_callee(const Segment& segment) const {
    if (!segment.callees || can_fill_stretch(with_callees(segment.own, {}))) return nullptr;
    const auto can_fill = [&](const Callee& each) { return can_fill_stretch(each.whole); };
    if (std::ranges::count_if(*segment.callees, can_fill) != 1) return nullptr;
    return &*std::ranges::find_if(*segment.callees, can_fill);
  }

  // Plain arithmetic may have been moved here from elsewhere. So a frame that only one anchor has
  // needs work that it can't avoid, and a value in common with that anchor.
  [[nodiscard]] bool is_shown_to_hold_step(const Segment& segment) const {
    if (is_in_loop_ || is_leaf_call()) return true;
    if (is_division()) return (segment.work.may & BytecodeWork::kDivide) != 0;
    if (is_fence()) return (segment.work.may & BytecodeWork::kStore) != 0;
    const bool is_left = segment.side == Segment::Side::kLeft;
    const bool is_connected = is_left ? step_.follows_check : step_.precedes_check;
    if (is_array_load()) {
      return is_connected && (segment.work.may & BytecodeWork::kArrayLoad) != 0;
    }
    return is_connected && is_long() && can_fill_stretch(segment.work) &&
           ((segment.work.must & kUnbounded) != 0 || 4 * segment.work.least >= length());
  }

  std::optional<Attribution> attribute_within(std::size_t depth, bool may_repeat) {
    std::vector<Segment> all = segments(depth, may_repeat);
    if (!is_leaf_call() && (kinds_needed() != 0 || length() > kVeryLongStretch)) {
      for (Segment& segment : all) look_into_calls(segment);
    }
    std::vector<Segment> possible;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (can_hold_step(all, i)) possible.push_back(all[i]);
    }
    if (possible.empty()) return std::nullopt;
    const bool is_hoisted = before_.anchor != nullptr && before_.anchor->is_before_loop;
    if (is_in_loop_ && is_hoisted && possible[0].depth == before_.chain.size()) possible.resize(1);

    const Segment& first = possible.front();
    const Segment& last = possible.back();
    const bool is_one_sided = first.side == last.side && first.side != Segment::Side::kShared;
    if (is_one_sided && std::ranges::any_of(possible, [&](const Segment& each) {
          return is_shown_to_hold_step(each);
        })) {
      const bool is_left = first.side == Segment::Side::kLeft;
      return describe(is_left ? last : first, possible);
    }
    return describe(all[before_.chain.size() - depth], possible);
  }

  // `segment` is that of the deepest frame around all that are `possible`.
  [[nodiscard]] Attribution describe(const Segment& segment,
                                     std::span<const Segment> possible) const {
    const bool is_alone = possible.size() == 1 && possible[0].side == segment.side;
    if (const Callee* callee = is_alone ? only_callee(segment) : nullptr) {
      const BytecodeWork& own = callee->own;
      const Basis basis =
          (own.may & BytecodeWork::kInvoke) != 0 ? Basis::kUnknown : Basis::kInferred;
      return {scope_of(segment), own.first_bci,   own.last_bci, basis,
              callee->method,    callee->call_bci};
    }
    BytecodeWork work = segment.work;
    bool may_be_deeper = (work.may & BytecodeWork::kInvoke) != 0 || !work.invokes.empty();
    for (const Segment& other : possible) {
      if (other.depth <= segment.depth || other.work.may == 0) continue;
      may_be_deeper = true;
      work.add_bci(*bci_of(end_of(other), segment.depth));
    }
    if (work.first_bci > work.last_bci) {
      work.add_bci(bci_of(end_of(segment), segment.depth).value_or(0));
    }
    return {scope_of(segment), work.first_bci, work.last_bci,
            may_be_deeper ? Basis::kUnknown : Basis::kInferred};
  }

  const CompiledMethod& method_;
  const CodeGraph::Step& step_;
  MethodReader& reader_;
  CalleeFinder callees_{reader_};
  End before_, after_;
  std::size_t shared_ = 0;
  bool is_in_loop_ = false;
};

Attribution at_scope(const CompiledMethod& method, std::uint32_t scope, Basis basis) {
  return {scope, method.scopes[scope].bci, method.scopes[scope].bci, basis};
}

// A method that has no such load before its check was given the value by a caller.
std::uint32_t frame_that_loads(const CompiledMethod& method, const CodeGraph::Step& load,
                               MethodReader& reader) {
  BytecodeWork::Kinds wanted = BytecodeWork::kArrayLoad;
  if (load.operation == CodeGraph::Operation::kFieldLoad) {
    wanted |= BytecodeWork::kFieldLoad | BytecodeWork::kInvoke;  // Getters leave no other trace.
  }
  auto scope = static_cast<std::uint32_t>(load.scope);
  for (; method.scopes[scope].caller != kOuterMethod; scope = method.scopes[scope].caller) {
    const auto work =
        work_on(reader.bytecodes(method.method_of(scope)), {.to = method.scopes[scope].bci});
    if (!work || (work->may & wanted) != 0) break;
  }
  return scope;
}

// A receiver is checked for null by the first load from it. Unless that is of its class, for
// another check at the call, it is the callee's.
Attribution attribute_implicit_check(const CompiledMethod& method, const CodeGraph& graph,
                                     std::uint32_t step) {
  const auto scope = static_cast<std::uint32_t>(graph[step].scope);
  const CodeGraph::Step* next = graph.anchors_after(step).nearest_first.front().anchor;
  const auto callee = next != nullptr ? scope_called_by(method, scope, next->scope) : std::nullopt;
  if (!callee) return at_scope(method, scope, Basis::kInferred);
  return {*callee, 0, method.scopes[*callee].bci, Basis::kInferred};
}

}  // namespace

Attribution recorded_attribution(const CompiledMethod& method, std::uint32_t scope) {
  return at_scope(method, scope, Basis::kRecorded);
}

Attribution infer_attribution(const CompiledMethod& method, const CodeGraph& graph,
                              std::uint32_t step, MethodReader& reader) {
  using enum CodeGraph::Operation;
  const CodeGraph::Step& known = graph[step];
  if (known.is_recorded) return recorded_attribution(method, known.scope);
  if (known.role == Evidence::Role::kAnchor && known.operation == kFieldLoad) {
    return attribute_implicit_check(method, graph, step);
  }
  if (known.role == Evidence::Role::kAnchor || known.role == Evidence::Role::kTied) {
    return at_scope(method, known.scope, Basis::kInferred);
  }
  const Attribution between = Stretch{method, graph, step, reader}.attribute();
  const bool is_load = known.operation == kFieldLoad || known.operation == kArrayLoad;
  if (known.role != Evidence::Role::kFeeds || !is_load) return between;
  const Attribution fed =
      at_scope(method, frame_that_loads(method, known, reader), Basis::kInferred);
  const bool is_deeper =
      is_within(method, fed.scope, between) && !is_within(method, between.scope, fed);
  return is_deeper ? fed : between;
}

bool is_within(const CompiledMethod& method, std::uint32_t scope, const Attribution& answer) {
  const ScopeChain chain = chain_of(method, scope);
  const ScopeChain answer_chain = chain_of(method, answer.scope);
  const std::size_t depth = answer_chain.size();
  return shared_frames(method, chain, answer_chain) == depth &&
         (answer.callee == 0 ||
          (chain.size() > depth && method.method_of(chain[depth]) == answer.callee));
}

}  // namespace jvmbpf
