#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/call_tree.h"

namespace jvmbpf {

// Two profiles compared. Names are display names without the numbers of generated classes.
struct Diff {
  struct Side {
    std::string label;   // The INPUT, as typed.
    Nanos duration = 0;  // 0 if unknown.
    std::uint64_t samples = 0;
    std::uint64_t total = 0;  // In `unit`.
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
    // Whether sampling noise can't explain it, given how many functions were compared.
    bool rate_significant = false;
    bool share_significant = false;

    [[nodiscard]] bool significant() const { return rate_significant || share_significant; }
  };
  struct Function {
    std::uint32_t name = 0;  // Index into `names`.
    Change self;
    Change total;
  };
  struct Node {
    std::uint32_t parent = 0;  // Always a lower index.
    std::uint32_t name = 0;
    Pair self;
    Pair total;
  };

  std::string event;
  std::string unit;
  // "cores" or "threads" for time, and "UNIT/s" for the rest. Without durations, rates are plain
  // values in `unit`.
  std::string rate_unit;
  std::uint64_t tick = 1;  // Folded stacks count in this many of `unit`.
  Side before;
  Side after;
  Change overall;
  std::vector<CallTree::Name> names;
  std::vector<Node> nodes;          // Both call trees in one. nodes[0] is the root.
  std::vector<Function> functions;  // Significant changes first, then by the size of self's change.
  std::vector<std::string> changes;  // JVM versions and flags, the kernel: a sentence each.
};

// The caller fills in the sides' labels.
Result<Diff> compare_profiles(const Profile& before, const Profile& after, const View& view);
// Of folded stacks with two values on each line.
Result<Diff> compare_columns(const Profile& folded, const View& view);

// The largest growth beyond noise, overall or of one function's self value, as a fraction of all of
// `before`.
double worst_regression(const Diff& diff);

}  // namespace jvmbpf
