#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"
#include "symbolizer/python/releases.h"

namespace jvmbpf {

// Reads the objects of a running CPython. Any address may be that of garbage.
class PythonObjects {
 public:
  using Object = std::uint64_t;
  enum class Type : std::uint8_t {
    kUnreadable,
    kOther,
    kStr,
    kBytes,
    kInt,
    kTuple,
    kDict,
    kType,
    kModule,
    kFunction,
    kCode
  };
  struct Text {
    std::string utf8;
    std::uint64_t print;  // As a walk takes it.
  };
  struct Item {
    std::uint64_t hash;  // 0 where the dict keeps none.
    Object key, value;
    std::uint64_t slot;  // The address of `value`.
  };

  // It borrows both.
  PythonObjects(const PythonRelease& release, const Memory& memory)
      : release_(release), memory_(memory) {}

  [[nodiscard]] const PythonRelease& release() const { return release_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  // 0 if it can't be read.
  [[nodiscard]] std::uint64_t word(std::uint64_t address) const {
    return memory_.get<std::uint64_t>(address).value_or(0);
  }
  // The word that far behind the object's header.
  [[nodiscard]] std::uint64_t field(Object object, std::uint32_t offset) const {
    return word(object + release_.object_header + offset);
  }

  Type type_of(Object object);
  // False for one that has been freed, as far as that shows.
  [[nodiscard]] bool is_alive(Object object) const;

  std::optional<Text> text(Object object);
  // Empty if it is no str.
  std::string string(Object object) { return text(object).value_or(Text{}).utf8; }
  std::string bytes(Object object, std::size_t limit);
  std::optional<std::uint32_t> small_int(Object object);
  std::vector<Object> tuple(Object object, std::size_t limit);  // Before 3.14.
  // The first that follow its header.
  [[nodiscard]] std::vector<std::uint64_t> words_of(Object object, std::size_t limit) const;
  // A dict's first items.
  std::vector<Item> items(Object dict, std::size_t limit);
  // Those of an instance's or a module's `__dict__`, whether or not that has been made.
  std::vector<Item> attributes(Object object, std::size_t limit);
  // An item of zeros if there is none.
  Item find(std::span<const Item> items, std::string_view key);

  // In a type, behind the object's header.
  static constexpr std::uint32_t kTypeName = 8, kTypeSize = 16, kTypeFlags = 152, kTypeDict = 248,
                                 kTypeDictOffset = 272;
  [[nodiscard]] Object class_of(Object object) const {
    return word(object + release_.object_header - 8);
  }

 private:
  // `values` is 0 if they are with the keys.
  [[nodiscard]] std::vector<Item> items_of(std::uint64_t keys, std::uint64_t values,
                                           std::size_t limit) const;

  const PythonRelease& release_;
  const Memory& memory_;
  absl::flat_hash_map<Object, Type> types_;
  absl::flat_hash_map<std::string, Object> interned_;  // Where each key was last found.
};

}  // namespace jvmbpf
