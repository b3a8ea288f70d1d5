#include "symbolizer/hotspot/java_heap.h"

#include <algorithm>
#include <bit>

#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "symbolizer/jit/java_names.h"

namespace jvmbpf {
namespace {

constexpr std::uint32_t kMaxDeclaredFields = 256;

// The elements of a HotSpot Array<T>, which follow its length.
VmBytes read_metadata_array(const Memory& memory, std::uint64_t array, std::uint64_t element_size) {
  const std::uint64_t length = memory.get<std::uint32_t>(array).value_or(0);
  return {memory, array + sizeof(std::uint32_t), length * element_size};
}

void append_modified_utf8(std::string& text, std::uint16_t unit) {
  if (unit < 0x80) {
    text += static_cast<char>(unit);
    return;
  }
  if (unit < 0x800) {
    text += static_cast<char>(0xc0 | unit >> 6);
  } else {
    text += static_cast<char>(0xe0 | unit >> 12);
    text += static_cast<char>(0x80 | (unit >> 6 & 0x3f));
  }
  text += static_cast<char>(0x80 | (unit & 0x3f));
}

}  // namespace

std::optional<std::uint32_t> find_java_field(const VmStructs& vm, const Memory& memory,
                                             const NameLayout& layout, std::uint64_t klass,
                                             std::string_view name) {
  const PageCache pages{memory};
  const std::uint64_t pool = pointer_at(pages, klass + layout.klass_pool);
  if (const auto field = vm.offset({"InstanceKlass::_fieldinfo_stream"})) {
    const VmBytes bytes = read_metadata_array(pages, pointer_at(pages, klass + *field), 1);
    CompressedStream stream{bytes.view(), layout.excluded_bytes};
    const std::uint32_t count = std::min(stream.number(), kMaxDeclaredFields);
    stream.number();  // The fields that the JVM injects, which come last.
    for (std::uint32_t i = 0; i < count && !stream.failed(); ++i) {
      const std::uint32_t name_index = stream.number();
      stream.number();  // Signature.
      const std::uint32_t offset = stream.number();
      stream.number();  // Access flags.
      // An initial value, a generic signature and a contention group each add a number.
      for (int extra = std::popcount(stream.number() & 0b10101U); extra > 0; --extra)
        stream.number();
      if (layout.pool_symbol(pages, pool, name_index) == name) return offset;
    }
  } else if (const auto fields = vm.offset({"InstanceKlass::_fields"})) {
    constexpr std::size_t kFieldSize = 12, kName = 2, kTaggedOffset = 8;
    const VmBytes bytes = read_metadata_array(pages, pointer_at(pages, klass + *fields), 2);
    const std::size_t end = std::min(bytes.view().size(), kMaxDeclaredFields * kFieldSize);
    for (std::size_t at = 0; at + kFieldSize <= end; at += kFieldSize) {
      if (layout.pool_symbol(pages, pool, bytes.at<std::uint16_t>(at + kName)) == name) {
        return bytes.at<std::uint32_t>(at + kTaggedOffset) >> 2;
      }
    }
  }
  return std::nullopt;
}

JavaHeap::JavaHeap(const VmStructs& vm, const Memory& memory, const NameLayout& layout)
    : memory_(memory),
      compact_headers_(vm.is_on(memory, "UseCompactObjectHeaders")),
      colored_low_bits_(vm.is_on(memory, "UseZGC") &&
                        (vm.is_on(memory, "ZGenerational") || java_release(vm, memory) >= 24)),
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
  array_data_ = java_release(vm, memory) >= 23 ? array_length_ + 4 : (array_length_ + 11) & ~7U;
}

std::uint64_t JavaHeap::follow_root(std::uint64_t address) const {
  const std::uint64_t word = pointer_at(memory_, address);
  // The one bit that is set among 12 to 15 says where the address starts.
  return colored_low_bits_ ? word >> (12 + std::bit_width(word >> 12 & 0xf)) : word;
}

std::uint64_t JavaHeap::follow_field(std::uint64_t address) const {
  if (!references_.on) return follow_root(address);
  const std::uint64_t narrow = memory_.get<std::uint32_t>(address).value_or(0);
  return narrow == 0 ? 0 : references_.base + (narrow << references_.shift);
}

std::uint64_t JavaHeap::class_of(std::uint64_t object) const {
  constexpr int kCompactClassShift = 42;
  const VmBytes header{memory_, object, 16};
  if (!classes_.on) return header.at(8);
  const std::uint64_t narrow =
      compact_headers_ ? header.at(0) >> kCompactClassShift : header.at<std::uint32_t>(8);
  return classes_.base + (narrow << classes_.shift);
}

std::optional<std::string> JavaHeap::string(std::uint64_t object) const {
  constexpr std::uint64_t kMaxCharacters = 256;
  if (!string_value_ || class_of(object) != string_class_) return std::nullopt;
  const std::uint64_t array = follow_field(object + *string_value_);
  // JDK 8 has a char[]. Later ones have a byte[] of Latin-1 or of UTF-16.
  const bool wide = !string_coder_ || memory_.get<std::uint8_t>(object + *string_coder_) != 0;
  const std::size_t width = wide ? 2 : 1;
  const std::uint64_t length = memory_.get<std::uint32_t>(array + array_length_).value_or(0);
  const std::uint64_t size = string_coder_ ? length : 2 * length;
  const VmBytes units{memory_, array + array_data_, std::min(size, kMaxCharacters * width)};
  if (!units) return std::nullopt;
  std::string text;
  for (std::size_t at = 0; at < units.view().size(); at += width) {
    append_modified_utf8(text, wide ? units.at<std::uint16_t>(at) : units.at<std::uint8_t>(at));
  }
  return from_modified_utf8(text);
}

}  // namespace jvmbpf
