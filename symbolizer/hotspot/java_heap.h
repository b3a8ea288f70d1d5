#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// The offset of a field that `klass` itself declares.
std::optional<std::uint32_t> find_java_field(const VmStructs& vm, const Memory& memory,
                                             const NameLayout& layout, std::uint64_t klass,
                                             std::string_view name);

// Reads Java objects under any collector. They move at any time, so check what comes back.
class JavaHeap {
 public:
  JavaHeap(const VmStructs& vm, const Memory& memory, const NameLayout& layout);

  // The object that a reference leads to: one in the JVM's own memory, or one in an object.
  [[nodiscard]] std::uint64_t follow_root(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t follow_field(std::uint64_t address) const;

  // A java.lang.String's first 256 characters, in UTF-8. Nothing for any other object.
  [[nodiscard]] std::optional<std::string> string(std::uint64_t object) const;

 private:
  struct Compression {
    bool on = false;
    std::uint64_t base = 0;
    std::uint32_t shift = 0;
  };
  [[nodiscard]] std::uint64_t class_of(std::uint64_t object) const;

  const Memory& memory_;
  Compression references_, classes_;
  bool compact_headers_;
  bool colored_low_bits_;  // Generational ZGC.
  std::uint32_t array_length_, array_data_;
  std::uint64_t string_class_;
  std::optional<std::uint32_t> string_value_, string_coder_;
};

}  // namespace jvmbpf
