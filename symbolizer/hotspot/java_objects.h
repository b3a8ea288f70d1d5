#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/hotspot/java_heap.h"
#include "symbolizer/hotspot/zgc.h"

namespace jvmbpf {

class JavaObjects;

// Where Shenandoah has copied the object with that header to, if it has.
inline std::optional<std::uint64_t> shenandoah_forwardee(std::uint64_t header) {
  constexpr std::uint64_t kForwarded = 3;
  if ((header & kForwarded) != kForwarded) return std::nullopt;
  return header & ~std::uint64_t{7};
}

struct JavaClass {
  std::uint64_t klass = 0;
  std::string name;  // As the JVM spells it: `java/util/HashMap$Node`.
  mutable absl::flat_hash_map<std::string, std::uint32_t> offsets{};  // Of the fields asked for.
};

// A copy of the start of an object. A null one has null and 0 in all fields, as any has in a field
// that its class lacks.
class JavaObject {
 public:
  explicit operator bool() const { return type_ != nullptr; }
  [[nodiscard]] bool is(std::string_view class_name) const {
    return type_ && type_->name == class_name;
  }
  [[nodiscard]] std::string_view class_name() const {
    return type_ ? type_->name : std::string_view{};
  }
  [[nodiscard]] std::uint64_t address() const { return address_; }

  template <typename T>
  [[nodiscard]] T number(std::string_view field) const {
    return at<T>(offset_of(field));
  }
  [[nodiscard]] std::uint64_t reference(std::string_view field) const;
  [[nodiscard]] JavaObject object(std::string_view field) const;
  // Tells a null field from one that leads to no object, as when that has just moved.
  [[nodiscard]] bool has(std::string_view field) const;
  // Of a String, cut as a thread's name is.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] JavaObject read_again() const;

  template <typename T>
  [[nodiscard]] T at(std::uint32_t offset) const {
    T value{};
    if (offset != 0) copy(offset, &value, sizeof(value));
    return value;
  }

 private:
  friend class JavaObjects;
  bool copy(std::uint32_t offset, void* out, std::size_t size) const;
  [[nodiscard]] std::uint32_t offset_of(std::string_view field) const;

  const JavaObjects* objects_ = nullptr;
  std::shared_ptr<const JavaClass> type_;
  std::uint64_t address_ = 0;
  std::array<char, 256> bytes_{};
};

// Reads a running JVM's objects by the names of their fields, under any collector. What is read
// between two calls of catch_up() holds only if the second says that nothing began to move.
class JavaObjects {
 public:
  enum class Heap : std::uint8_t { kAsBefore, kChanged, kPaused };

  // `vm` and `memory` must outlive it.
  JavaObjects(const VmStructs& vm, const Memory& memory, const NameLayout& layout,
              const thread_name_layout& threads);
  JavaObjects(const JavaObjects&) = delete;  // Objects refer to it.

  Heap catch_up();

  [[nodiscard]] JavaObject at(std::uint64_t address) const;
  // From a reference as a field or an array holds it.
  [[nodiscard]] JavaObject follow(std::uint64_t reference) const;
  // Of a String. Many threads share one name, so the last is remembered until objects move.
  const std::string& text_of(std::uint64_t reference);
  // From the address of an OopHandle.
  [[nodiscard]] JavaObject in_handle(std::uint64_t handle) const;
  // The java.lang.Thread that runs on a JavaThread, virtual or not.
  [[nodiscard]] JavaObject running_on(std::uint64_t thread) const;
  // The address of the JVM's pointer to that class's java.lang.Class.
  [[nodiscard]] std::uint64_t mirror_slot(std::uint64_t klass) const;
  // The object whose fields are the static ones of that class.
  [[nodiscard]] JavaObject statics_of(std::uint64_t klass) const;
  // Null unless it is a class.
  [[nodiscard]] std::shared_ptr<const JavaClass> class_at(std::uint64_t klass) const;
  [[nodiscard]] std::shared_ptr<const JavaClass> class_of_word(std::uint64_t word) const {
    return class_at(heap_.class_of_word(word));
  }

  [[nodiscard]] std::uint32_t reference_size() const { return threads_.compressed != 0 ? 4 : 8; }
  [[nodiscard]] std::uint32_t length_of(const JavaObject& array) const {
    return array.at<std::uint32_t>(threads_.array_length);
  }
  [[nodiscard]] std::uint64_t first_reference_in(std::uint64_t array) const;

  [[nodiscard]] const VmStructs& vm() const { return vm_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] const NameLayout& layout() const { return layout_; }
  [[nodiscard]] const thread_name_layout& threads() const { return threads_; }

 private:
  friend class JavaObject;
  [[nodiscard]] JavaObject in_root(std::uint64_t address) const;
  [[nodiscard]] std::uint32_t offset_in(const JavaClass& type, std::string_view field) const;

  const VmStructs& vm_;
  const Memory& memory_;
  const NameLayout layout_;
  const thread_name_layout threads_;
  const JavaHeap heap_;
  std::optional<ZgcForwarding> zgc_;
  bool forwards_in_header_;  // Shenandoah.
  bool has_mirror_handles_;
  std::uint64_t object_class_, collected_heap_;
  std::uint32_t first_super_, is_paused_, collections_;  // Offsets.
  std::uint64_t collections_seen_ = 0, bad_colors_ = 0;
  std::pair<std::uint64_t, std::string> last_text_;
  mutable absl::flat_hash_map<std::uint64_t, std::shared_ptr<const JavaClass>> classes_;
  Nanos classes_expire_ = 0;
};

}  // namespace jvmbpf
