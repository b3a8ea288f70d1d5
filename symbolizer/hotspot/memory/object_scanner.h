#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "symbolizer/hotspot/java_objects.h"
#include "symbolizer/hotspot/page_cache.h"

namespace jvmbpf {

// Reads the references of millions of objects, best in the order of their addresses.
class ObjectScanner {
 public:
  struct Shape {
    enum Kind : std::uint8_t { kPlain, kArray, kThread, kMirror } kind = kPlain;
    std::shared_ptr<const JavaClass> type;
    std::vector<std::uint32_t>
        offsets{};           // Of its references. A Reference's referent is not among them.
    std::uint32_t size = 0;  // Of an instance.

    [[nodiscard]] bool has_references() const { return kind == kArray || !offsets.empty(); }
  };
  struct Statics {
    std::uint64_t klass = 0;
    std::uint32_t count = 0;  // Of references, which follow the mirror's own fields.
  };

  explicit ObjectScanner(const JavaObjects& objects);

  // Nothing if there is no object.
  std::optional<std::uint32_t> shape_at(std::uint64_t object);
  [[nodiscard]] const Shape& shape(std::uint32_t index) const { return shapes_[index]; }
  Statics statics_in(std::uint64_t mirror);
  // The slots of an array.
  AddressRange elements_of(std::uint64_t array);
  // The object that a slot refers to, or 0.
  std::uint64_t follow(std::uint64_t slot) {
    if (!is_compressed_) return object_of(read<std::uint64_t>(slot));
    const std::uint64_t reference = read<std::uint32_t>(slot);
    return reference == 0 ? 0
                          : objects_.threads().heap_base + (reference << objects_.threads().shift);
  }
  // The object that a whole pointer refers to, or 0.
  std::uint64_t object_of(std::uint64_t pointer) { return zgc_ ? through_zgc(pointer) : pointer; }
  // Shenandoah leaves an object's new address in its header.
  std::uint64_t newest_copy(std::uint64_t object);
  void forget_memory() { std::ranges::fill(starts_, 1); }

 private:
  static constexpr std::uint64_t kWindow = 8192, kWindows = 256;

  template <typename T>
  T read(std::uint64_t address) {
    const std::uint64_t index = address / kWindow % kWindows,
                        within = address % kWindow / sizeof(T) * sizeof(T);
    if (starts_[index] != address / kWindow * kWindow) fill(index, address / kWindow * kWindow);
    T value;
    std::memcpy(&value, &windows_[index * kWindow + within], sizeof(T));
    return value;
  }
  std::uint64_t through_zgc(std::uint64_t pointer);
  void fill(std::uint64_t index, std::uint64_t start);
  [[nodiscard]] Shape shape_of(std::shared_ptr<const JavaClass> type) const;

  const JavaObjects& objects_;
  bool is_compressed_;
  std::uint32_t klass_in_mirror_, count_in_mirror_;
  bool forwards_in_header_;
  PageCache zgc_tables_;  // They stay as they are, since ZGC's heap is read only in a pause.
  std::optional<ZgcForwarding> zgc_;
  std::uint64_t bad_colors_ = 0, lookups_ = 0;
  std::vector<char> windows_;
  std::vector<std::uint64_t> starts_;
  std::vector<Shape> shapes_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> by_class_word_;
};

}  // namespace jvmbpf
