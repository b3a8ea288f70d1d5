#include "userspace/query/own_methods.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/units.h"
#include "userspace/profile/numbering.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/group.h"

namespace jvmbpf {
namespace {

template <typename Key>
using ValuesBy = absl::flat_hash_map<Key, std::uint64_t>;

// The key with the greatest value, and of several the lowest.
template <typename Key>
std::pair<Key, std::uint64_t> costliest_of(const ValuesBy<Key>& values) {
  if (values.empty()) return {};
  return *std::ranges::max_element(values, [](const auto& a, const auto& b) {
    return std::tie(a.second, b.first) < std::tie(b.second, a.first);
  });
}

// A method whose name says nothing of the work that passes through it.
bool is_dispatcher(std::string_view method) {
  constexpr std::array kNames{".run",   ".doRun",      ".call",     ".invoke", ".accept",
                              ".apply", ".onResponse", ".doFilter", ".main"};
  return is_lambda(method) ||
         std::ranges::any_of(kNames, [&](const char* name) { return method.ends_with(name); });
}

bool is_interrupt_entry(std::string_view name) {
  return name.starts_with("asm_sysvec_") || name == "asm_common_interrupt" || name == "el0t_64_irq";
}

class MethodTallies {
 public:
  MethodTallies(const Selection& selection, const OwnCode& own)
      : profile_(selection.profile),
        own_(own),
        naming_{.signatures = selection.view.signatures},
        known_(profile_.frames.size()) {
    names_("");
  }

  void add(StackId leaf, std::uint64_t value) {
    std::uint32_t callee = 0, own_callee = 0;
    for (StackId id = leaf; id != kEmptyStack; id = profile_.stacks[raw(id)].parent) {
      const KnownFrame& frame = know(profile_.stacks[raw(id)].frame);
      if (frame.is_own) {
        if (frame.name >= tallies_.size()) tallies_.resize(names_.size());
        Tally& tally = tallies_[frame.name];
        if (std::exchange(tally.last_stack, leaf) != leaf) {
          tally.total += value;
          tally.by_call[{frame.line, callee}] += value;
          (own_callee == 0 ? tally.own : tally.by_own_callee[own_callee]) += value;
        }
        own_callee = frame.name;
      }
      if (frame.name != 0) callee = frame.is_interrupt ? 0 : frame.name;
    }
  }

  [[nodiscard]] std::vector<OwnMethod> methods() const {
    constexpr double kNearlyAll = 0.9;
    std::vector<OwnMethod> methods;
    for (std::uint32_t name = 1; name < tallies_.size(); ++name) {
      const Tally& tally = tallies_[name];
      if (tally.total == 0) continue;
      ValuesBy<std::uint32_t> by_line;
      for (const auto& [call, value] : tally.by_call) by_line[call.first] += value;
      const std::uint32_t line = costliest_of(by_line).first;
      ValuesBy<std::string_view> callees;
      for (const auto& [call, value] : tally.by_call) {
        if (call.first == line) callees[names_[call.second]] = value;
      }
      const auto [callee, in_callee] = costliest_of(callees);
      const std::uint64_t passed_on = is_dispatcher(names_[name])
                                          ? tally.total - tally.own
                                          : costliest_of(tally.by_own_callee).second;
      methods.push_back({names_[name], tally.total, tally.own, line, std::string{callee}, in_callee,
                         ratio(passed_on, tally.total) >= kNearlyAll});
    }
    std::ranges::sort(methods, [](const OwnMethod& a, const OwnMethod& b) {
      return std::tie(b.total, b.own, a.name) < std::tie(a.total, a.own, b.name);
    });
    return methods;
  }

 private:
  struct KnownFrame {
    std::uint32_t name = 0;  // 0 for one that says nothing as a callee.
    std::uint32_t line = 0;
    bool is_own = false;
    bool is_interrupt = false;  // Which the method under it did not call.
  };
  struct Tally {
    std::uint64_t total = 0, own = 0;
    StackId last_stack{};
    ValuesBy<std::uint32_t> by_own_callee;
    ValuesBy<std::pair<std::uint32_t, std::uint32_t>> by_call;  // A line and a callee.
  };

  const KnownFrame& know(FrameId id) {
    std::optional<KnownFrame>& known = known_[raw(id)];
    if (known) return *known;
    const Frame frame = profile_.frames[id];
    const bool is_glue =
        is_java_frame(frame.kind) && (frame.name.find("$$Lambda") != std::string_view::npos ||
                                      frame.name.starts_with("java.lang.invoke."));
    return known.emplace(KnownFrame{
        is_glue ? 0 : names_(display_name(frame, naming_)), frame.line, own_.contains(id),
        frame.kind == FrameKind::kKernel && is_interrupt_entry(frame.name)});
  }

  const Profile& profile_;
  const OwnCode& own_;
  View naming_;
  Numbering<std::string> names_;
  std::vector<std::optional<KnownFrame>> known_;  // By FrameId.
  std::vector<Tally> tallies_;                    // By name.
};

}  // namespace

std::vector<OwnMethod> own_methods(const Selection& selection, const OwnCode& own) {
  MethodTallies tallies{selection, own};
  for (const auto& stack : group_by(selection, [](const Sample& each) { return each.stack; })) {
    if (stack.value > 0) tallies.add(stack.key, stack.value);
  }
  return tallies.methods();
}

std::vector<OwnMethod> telling_methods(const std::vector<OwnMethod>& methods, std::size_t limit) {
  std::vector<std::size_t> chosen(methods.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::stable_sort(chosen, std::greater{}, [&](std::size_t i) { return methods[i].own; });
  chosen.resize(std::min(chosen.size(), limit / 2));
  std::erase_if(chosen, [&](std::size_t i) { return methods[i].own == 0; });
  for (std::size_t i = 0; i < methods.size() && chosen.size() < limit; ++i) {
    if (!methods[i].only_calls_on && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
  }
  std::erase_if(chosen, [&](std::size_t i) { return methods[i].total < methods[0].total / 500; });
  std::ranges::sort(chosen);
  std::vector<OwnMethod> telling;
  telling.reserve(chosen.size());
  for (const std::size_t i : chosen) telling.push_back(methods[i]);
  return telling;
}

}  // namespace jvmbpf
