#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

namespace jvmbpf {

// Numbers distinct values from 0, in the order in which they come.
template <typename T>
class Numbering {
 public:
  std::uint32_t operator()(const T& value) {
    const auto [entry, added] = numbers_.try_emplace(value, size());
    if (added) values_.push_back(value);
    return entry->second;
  }

  [[nodiscard]] bool contains(const T& value) const { return numbers_.contains(value); }
  [[nodiscard]] decltype(auto) operator[](std::uint32_t number) const { return values_[number]; }
  [[nodiscard]] const std::vector<T>& values() const { return values_; }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(values_.size()); }

 private:
  absl::flat_hash_map<T, std::uint32_t> numbers_;
  std::vector<T> values_;
};

}  // namespace jvmbpf
