#pragma once

#include <optional>
#include <vector>

#include "symbolizer/hotspot/java_objects.h"

namespace jvmbpf {

// The keys of a ConcurrentHashMap in a running JVM. Find it anew when objects have moved.
class ConcurrentSet {
 public:
  struct Entry {
    std::uint32_t hash;
    JavaObject key;
  };

  // From a KeySetView. Nothing if it is none, or has moved.
  static std::optional<ConcurrentSet> of(const JavaObjects& objects, const JavaObject& view);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint32_t bins() const { return bins_; }  // 0 or a power of two.
  bool is_empty(std::uint32_t bin) { return first_in(bin) == 0; }
  // Nothing if it leads to objects that have moved.
  std::optional<std::vector<Entry>> read(std::uint32_t bin);
  // The first key with that Entry::hash, or null.
  JavaObject find(std::uint32_t hash);
  // The Entry::hash of a key with that hashCode().
  static std::uint32_t spread(std::uint32_t code) { return (code ^ code >> 16) & INT32_MAX; }

 private:
  explicit ConcurrentSet(const JavaObjects& objects) : objects_(&objects) {}
  std::uint64_t first_in(std::uint32_t bin);
  bool add_chain(JavaObject node, std::vector<Entry>& entries) const;

  const JavaObjects* objects_;
  std::uint64_t size_ = 0;
  std::uint32_t bins_ = 0;
  std::uint64_t table_ = 0;                // The address of its first bin.
  std::vector<std::vector<char>> pieces_;  // Of the table. Each is empty until it is needed.
};

}  // namespace jvmbpf
