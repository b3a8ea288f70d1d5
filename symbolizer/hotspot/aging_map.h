#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace jvmbpf {

// A cache that keeps what was used lately, in at most twice `budget` bytes as Value::bytes() counts
// them. Each call may move every value.
template <typename Key, typename Value>
class AgingMap {
 public:
  explicit AgingMap(std::size_t budget) : budget_(budget) {}

  Value* find(const Key& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second;
    auto node = old_.extract(key);
    return node ? &put(key, std::move(node.mapped())) : nullptr;
  }

  Value& put(const Key& key, Value value) {
    if (const auto known = young_.find(key); known != young_.end()) {
      used_ -= std::min(used_, known->second.bytes());
    }
    used_ += value.bytes();
    if (used_ > budget_) {
      age();
      used_ = value.bytes();
    }
    return young_.insert_or_assign(key, std::move(value)).first->second;
  }

  // Forgets what has not been used since it last aged.
  void age() {
    old_ = std::exchange(young_, {});
    used_ = 0;
  }

 private:
  std::size_t budget_;
  std::size_t used_ = 0;
  absl::flat_hash_map<Key, Value> young_, old_;
};

}  // namespace jvmbpf
