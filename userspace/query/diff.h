#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/query/call_tree.h"

namespace jvmbpf {

// What each side's values are divided by.
enum class Per : std::uint8_t { kRun, kSecond, kRequest };
std::string_view per_name(Per per);  // As `--per` spells it.

// Two profiles compared. Names are display names without the numbers of generated classes.
struct Diff {
  struct Side {
    std::string label;   // The INPUT, as typed.
    Nanos duration = 0;  // 0 if unknown.
    std::uint64_t samples = 0;
    std::uint64_t total = 0;     // In `unit`.
    std::uint64_t requests = 0;  // 0 if unknown.
    bool is_whole_run = false;
    // A value times this is its rate, in `rate_unit`.
    double rate_per_value = 1;
  };
  struct Pair {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
  };
  struct Change {
    Pair value;
    double rate = 0;   // After less before, in `rate_unit`.
    double share = 0;  // After less before, as a fraction of each side's total.
    // Whether noise can't explain it, given how many functions were compared.
    bool rate_significant = false;
    bool share_significant = false;
  };
  struct Function {
    std::uint32_t name = 0;  // Index into `names`.
    Change self;
    Change total;
  };
  // Code that explains a part of the change. No sample belongs to two.
  struct Cause {
    std::uint32_t name = 0;
    Change change;
    std::uint32_t callee = 0;  // If not 0, most of the change is in there.
    std::uint32_t caller = 0;  // If not 0, the user's own function that leads to most of it.
  };
  // A function whose time one side gives to its caller, so both are made to.
  struct Inlined {
    std::uint32_t name = 0;
    std::uint32_t into = 0;
  };
  struct Node {
    std::uint32_t parent = 0;  // Always a lower index.
    std::uint32_t name = 0;
    Pair self;
  };

  std::string event;
  std::string unit;
  Per per = Per::kSecond;
  // Per second, "cores" or "threads" for time and "UNIT/s" for the rest. Else "UNIT/request", or
  // `unit` itself.
  std::string rate_unit;
  std::uint64_t tick = 1;  // Folded stacks count in this many of `unit`.
  bool reverse = false;
  Side before;
  Side after;
  Change overall;
  double sampling_noise = 0;  // By how much the totals can differ through it, in `rate_unit`.
  std::vector<CallTree::Name> names;
  std::vector<Node> nodes;  // Both call trees in one, as the view has them. nodes[0] is the root.
  std::vector<Node> compared;  // The same, but callers first and without what is in `inlined`.
  std::vector<Inlined> inlined;
  std::vector<Cause> causes;         // The largest first. Either all are significant, or none is.
  std::vector<Function> functions;   // Those of `causes` first, then by the size of self's change.
  std::vector<std::string> changes;  // JVM versions and flags, the kernel: a sentence each.

  [[nodiscard]] bool has_marked_cause() const {
    return !causes.empty() && causes.front().change.rate_significant;
  }
  // As a fraction of what it was. Nothing if it is new.
  [[nodiscard]] std::optional<double> relative(const Change& change) const {
    if (change.value.before == 0) return std::nullopt;
    return change.rate / (static_cast<double>(change.value.before) * before.rate_per_value);
  }
};

// The caller fills in the sides' labels. Without `per`, it is the best that both sides allow.
Result<Diff> compare_profiles(const Profile& before, const Profile& after, const View& view,
                              std::optional<Per> per = {});
// Of folded stacks with two values on each line.
Result<Diff> compare_columns(const Profile& folded, const View& view, std::optional<Per> per = {});

// The largest growth, of the total beyond sampling noise or of code that is marked, as a fraction
// of all of `before`.
double worst_regression(const Diff& diff);

}  // namespace jvmbpf
