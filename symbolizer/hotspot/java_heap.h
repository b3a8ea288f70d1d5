#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bpf/thread_name_abi.h"
#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// The offset of a field that `klass` itself declares.
std::optional<std::uint32_t> find_java_field(const VmStructs& vm, const Memory& memory,
                                             const NameLayout& layout, std::uint64_t klass,
                                             std::string_view name);

// The name of the one at that offset in its mirror.
std::string static_field_at(const VmStructs& vm, const Memory& memory, const NameLayout& layout,
                            std::uint64_t klass, std::uint32_t offset);

// How one JVM lays out its objects.
class JavaHeap {
 public:
  JavaHeap(const VmStructs& vm, const Memory& memory, const NameLayout& layout);

  // The Klass* in an object's word at `class_word`, under `class_mask`.
  [[nodiscard]] std::uint64_t class_of_word(std::uint64_t word) const;

  // The part of it that is about references and Strings. Nothing if a String's fields are unknown.
  [[nodiscard]] std::optional<thread_name_layout> string_layout() const;

 private:
  struct Compression {
    bool on = false;
    std::uint64_t base = 0;
    std::uint32_t shift = 0;
  };

  Compression references_, classes_;
  bool compact_headers_;
  bool colored_low_bits_;  // Generational ZGC.
  std::uint32_t array_length_, array_data_;
  std::uint64_t string_class_;
  std::optional<std::uint32_t> string_value_, string_coder_;
};

}  // namespace jvmbpf
