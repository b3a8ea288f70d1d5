#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "userspace/query/own_code.h"

namespace jvmbpf {

// Names the code that most of some stacks are in, by the user's own frames where they have any.
class MainCode {
 public:
  struct Found {
    std::string_view method;  // Empty if there were no stacks.
    std::string text;         // "shop.Db.query, under shop.Stock.take and shop.Cart.add".
    double share = 0;
  };

  void add(StackId stack, double weight) {
    if (stack != kEmptyStack) weights_[stack] += weight;
  }
  [[nodiscard]] bool empty() const { return weights_.empty(); }
  [[nodiscard]] Found find(const OwnCode& own) const;

 private:
  absl::flat_hash_map<StackId, double> weights_;
};

}  // namespace jvmbpf
