#include "symbolizer/hotspot/java_heap.h"

#include <algorithm>
#include <bit>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::uint32_t kMaxDeclaredFields = 256;
constexpr int kCompactClassShift = 42;

// The elements of a HotSpot Array<T>, which follow its length.
VmBytes read_metadata_array(const Memory& memory, std::uint64_t array, std::uint64_t element_size) {
  const std::uint64_t length = memory.get<std::uint32_t>(array).value_or(0);
  return {memory, array + sizeof(std::uint32_t), length * element_size};
}

struct DeclaredField {
  std::uint32_t name_index, offset, access;
};

std::vector<DeclaredField> fields_of(const VmStructs& vm, const Memory& memory,
                                     const NameLayout& layout, std::uint64_t klass) {
  std::vector<DeclaredField> fields;
  if (const auto field = vm.offset({"InstanceKlass::_fieldinfo_stream"})) {
    const VmBytes bytes = read_metadata_array(memory, pointer_at(memory, klass + *field), 1);
    CompressedStream stream{bytes.view(), layout.excluded_bytes};
    const std::uint32_t count = std::min(stream.number(), kMaxDeclaredFields);
    stream.number();  // The fields that the JVM injects, which come last.
    for (std::uint32_t i = 0; i < count && !stream.failed(); ++i) {
      const std::uint32_t name_index = stream.number();
      stream.number();  // Signature.
      fields.push_back({name_index, stream.number(), stream.number()});
      // An initial value, a generic signature and a contention group each add a number.
      for (int extra = std::popcount(stream.number() & 0b10101U); extra > 0; --extra)
        stream.number();
    }
  } else if (const auto array = vm.offset({"InstanceKlass::_fields"})) {
    constexpr std::size_t kFieldSize = 12, kName = 2, kTaggedOffset = 8;
    const VmBytes bytes = read_metadata_array(memory, pointer_at(memory, klass + *array), 2);
    const std::size_t end = std::min(bytes.view().size(), kMaxDeclaredFields * kFieldSize);
    for (std::size_t at = 0; at + kFieldSize <= end; at += kFieldSize)
      fields.push_back({bytes.at<std::uint16_t>(at + kName),
                        bytes.at<std::uint32_t>(at + kTaggedOffset) >> 2,
                        bytes.at<std::uint16_t>(at)});
  }
  return fields;
}

}  // namespace

std::optional<std::uint32_t> find_java_field(const VmStructs& vm, const Memory& memory,
                                             const NameLayout& layout, std::uint64_t klass,
                                             std::string_view name) {
  const PageCache pages{memory};
  const std::uint64_t pool = pointer_at(pages, klass + layout.klass_pool);
  for (const DeclaredField& field : fields_of(vm, pages, layout, klass)) {
    if (layout.pool_symbol(pages, pool, field.name_index) == name) return field.offset;
  }
  return std::nullopt;
}

std::string static_field_at(const VmStructs& vm, const Memory& memory, const NameLayout& layout,
                            std::uint64_t klass, std::uint32_t offset) {
  constexpr std::uint32_t kStatic = 8;
  for (const DeclaredField& field : fields_of(vm, memory, layout, klass)) {
    if (field.offset == offset && (field.access & kStatic) != 0)
      return layout
          .pool_symbol(memory, pointer_at(memory, klass + layout.klass_pool), field.name_index)
          .value_or("?");
  }
  return "?";
}

JavaHeap::JavaHeap(const VmStructs& vm, const Memory& memory, const NameLayout& layout)
    : compact_headers_(vm.is_on(memory, "UseCompactObjectHeaders")),
      colored_low_bits_(vm.is_on(memory, "UseZGC") &&
                        (vm.is_on(memory, "ZGenerational") ||
                         java_release(vm, memory) >= jdk::kOnlyGenerationalZgc)),
      string_class_(well_known_class(vm, memory, "String")),
      string_value_(find_java_field(vm, memory, layout, string_class_, "value")),
      string_coder_(find_java_field(vm, memory, layout, string_class_, "coder")) {
  const auto compression = [&](bool on, const std::string& owner, const std::string& member) {
    const auto part = [&](const std::string& name) {
      return vm.static_address({owner + name, owner + member + name, "Universe::" + member + name})
          .value_or(0);
    };
    return Compression{on, pointer_at(memory, part("_base")),
                       memory.get<std::uint32_t>(part("_shift")).value_or(0) % 32};
  };
  references_ =
      compression(vm.is_on(memory, "UseCompressedOops"), "CompressedOops::", "_narrow_oop.");
  classes_ = compression(vm.flag<std::uint8_t>(memory, "UseCompressedClassPointers") != 0,
                         "CompressedKlassPointers::", "_narrow_klass.");
  array_length_ = compact_headers_ ? 8 : classes_.on ? 12 : 16;
  // Before JDK 23 an array's elements start at a multiple of 8.
  array_data_ = java_release(vm, memory) >= jdk::kPackedArrays ? array_length_ + 4
                                                               : (array_length_ + 11) & ~7U;
}

std::uint64_t JavaHeap::class_of_word(std::uint64_t word) const {
  if (!classes_.on) return word;
  return classes_.base + ((compact_headers_ ? word >> kCompactClassShift : word) << classes_.shift);
}

std::optional<thread_name_layout> JavaHeap::string_layout() const {
  if (!string_value_) return std::nullopt;
  const std::uint64_t narrow = (string_class_ - classes_.base) >> classes_.shift;
  thread_name_layout layout{.heap_base = references_.base,
                            .class_mask = classes_.on ? UINT32_MAX : UINT64_MAX,
                            .string_class = classes_.on ? narrow : string_class_,
                            .class_word = 8,
                            .value = *string_value_,
                            .coder = string_coder_.value_or(0),
                            .array_length = array_length_,
                            .array_data = array_data_,
                            .compressed = references_.on,
                            .shift = static_cast<std::uint16_t>(references_.shift),
                            .colored_low_bits = colored_low_bits_};
  if (compact_headers_) {
    layout.class_word = 0;
    layout.class_mask = UINT64_MAX << kCompactClassShift;
    layout.string_class = narrow << kCompactClassShift;
  }
  return layout;
}

}  // namespace jvmbpf
