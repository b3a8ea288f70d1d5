#pragma once

// The two sides of a comparison in one tree, with what is needed to tell how noisy each sum is.

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "userspace/query/diff.h"

namespace jvmbpf {

// A sum of samples of one side.
struct Amount {
  std::uint64_t value = 0;
  double squares = 0;    // Of the samples' values. For a Poisson process, that is the variance.
  double unsteady = 0;   // By how much more than other code it differs between equal runs.
  double imprecise = 0;  // The part that may belong to a neighbour in the same compiled method.

  Amount& operator+=(const Amount& more);
  Amount& operator-=(const Amount& part);
};

struct Amounts {
  Amount before, after;

  Amounts& operator+=(const Amounts& more);
  [[nodiscard]] Amounts without(const Amounts& part) const;
  [[nodiscard]] bool empty() const { return before.value == 0 && after.value == 0; }
};

class PairedTree {
 public:
  struct Node {
    std::uint32_t parent = 0;  // Always a lower index.
    std::uint32_t name = 0;    // Index into Diff::names.
    Amounts self;
  };

  // Finds or adds it.
  std::uint32_t child(std::uint32_t parent, std::uint32_t name);
  // By node, with all that is below it.
  [[nodiscard]] std::vector<Amounts> totals() const;
  // By node: whether none of its ancestors has its name, so that recursion counts once.
  [[nodiscard]] std::vector<bool> outermost(std::size_t names) const;
  // By node: the innermost name on its stack that `is_own` has, or 0.
  [[nodiscard]] std::vector<std::uint32_t> owners(const std::vector<bool>& is_own) const;
  [[nodiscard]] std::vector<Diff::Node> values() const;

  std::vector<Node> nodes{Node{}};

 private:
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> children_;
};

// Gives both sides' frames names that both can have. It borrows `names`, and adds to it.
class TreePairer {
 public:
  explicit TreePairer(std::vector<CallTree::Name>& names);

  PairedTree pair(const Selection& before, const Selection& after, bool reverse);
  // By name: whether it is the user's own code.
  [[nodiscard]] std::vector<bool> own_names(const Selection& before, const Selection& after) const;

 private:
  void add(const Selection& selection, bool reverse, Amount Amounts::*side, PairedTree& paired);

  std::vector<CallTree::Name>& names_;
  absl::flat_hash_map<std::string, std::uint32_t> numbers_;
};

}  // namespace jvmbpf
