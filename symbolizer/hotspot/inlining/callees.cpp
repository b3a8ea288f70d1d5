#include "symbolizer/hotspot/inlining/callees.h"

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr std::size_t kMostInvokes = 32;

void add_callee_work(BytecodeWork& sum, const BytecodeWork& more) {
  constexpr std::uint32_t kMoreThanAnyCode = 1 << 20;
  sum.may |= more.may;
  sum.most = std::min(sum.most + more.most, kMoreThanAnyCode);
}

}  // namespace

const Callee* CalleeFinder::describe(std::uint64_t method) {
  const auto known = std::ranges::find(described_, method, &Callee::method);
  if (known != described_.end()) return &*known;
  if (--methods_left_ < 0) return nullptr;  // Which also ends a recursion.
  const auto own = work_on(reader_.bytecodes(method), {});
  if (!own) return nullptr;
  const auto callees = find(method, own->invokes);
  return &described_.emplace_back(method, 0, *own, callees ? with_callees(*own, *callees) : *own);
}

std::optional<std::vector<Callee>> CalleeFinder::find(std::uint64_t method,
                                                      const std::vector<Invoke>& invokes) {
  const auto is_dynamic = [](const Invoke& each) { return each.kind == Invoke::Kind::kDynamic; };
  if (invokes.empty() || invokes.size() > kMostInvokes ||
      std::ranges::any_of(invokes, is_dynamic)) {
    return std::nullopt;
  }
  std::vector<Callee> callees;
  for (const Invoke& invoke : invokes) {
    const auto target = reader_.callee(method, invoke);
    if (target == MethodReader::kNeverCalled) continue;
    const Callee* callee = target ? describe(*target) : nullptr;
    if (callee == nullptr) return std::nullopt;
    const auto same = std::ranges::find(callees, callee->method, &Callee::method);
    if (same != callees.end()) {
      add_callee_work(same->whole, callee->whole);
    } else {
      callees.push_back(*callee);
      callees.back().call_bci = invoke.bci;
    }
  }
  return callees;
}

BytecodeWork with_callees(BytecodeWork own, const std::vector<Callee>& callees) {
  own.may &= ~BytecodeWork::kInvoke;
  for (const Callee& callee : callees) add_callee_work(own, callee.whole);
  return own;
}

}  // namespace jvmbpf
