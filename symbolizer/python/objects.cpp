#include "symbolizer/python/objects.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "bpf/unwind/python_print.h"

namespace jvmbpf {
namespace {

using Type = PythonObjects::Type;

constexpr std::uint64_t kHasInlineValues = 1 << 2, kHasManagedDict = 1 << 4, kIsHeapType = 1 << 9;
constexpr std::size_t kLongestText = 16 << 10, kMostTypes = 4096;

Type type_by(std::uint64_t flags, std::string_view name) {
  constexpr std::pair<int, Type> kByFlag[] = {{24, Type::kInt},   {26, Type::kTuple},
                                              {27, Type::kBytes}, {28, Type::kStr},
                                              {29, Type::kDict},  {31, Type::kType}};
  for (const auto& [bit, type] : kByFlag) {
    if ((flags >> bit & 1) != 0) return type;
  }
  if ((flags & kIsHeapType) != 0) return Type::kOther;
  if (name == "function") return Type::kFunction;
  return name == "code" ? Type::kCode : name == "module" ? Type::kModule : Type::kOther;
}

std::string utf8_of(std::string_view characters, std::size_t character_size) {
  std::string text(4 * characters.size(), '\0');
  std::size_t size = 0;
  for (std::size_t at = 0; at < characters.size(); at += character_size) {
    std::uint32_t character = 0;
    std::memcpy(&character, &characters[at], character_size);
    U8_APPEND_UNSAFE(text, size, character);  // NOLINT(bugprone-*): ICU's macro.
  }
  text.resize(size);
  return text;
}

template <typename T>
std::vector<T> read_array(const Memory& memory, std::uint64_t address, std::size_t count) {
  std::vector<T> array(count);
  if (count != 0 && !memory.read(VirtAddr{address}, array.data(), count * sizeof(T))) array.clear();
  return array;
}

}  // namespace

Type PythonObjects::type_of(Object object) {
  const Object type = object % 8 == 0 ? class_of(object) : 0;
  if (type == 0) return Type::kUnreadable;
  if (const auto known = types_.find(type); known != types_.end()) return known->second;
  const auto name = memory_.c_string(field(type, kTypeName), 256);
  if (!name) return Type::kUnreadable;
  if (types_.size() == kMostTypes) types_.clear();
  return types_[type] = type_by(field(type, kTypeFlags), *name);
}

// Its count of references fell to 0, or the allocator has put a pointer there. The highest bits are
// flags from 3.14 on.
bool PythonObjects::is_alive(Object object) const {
  if (release_.is_free_threaded()) return true;
  const std::uint64_t count = word(object);
  return static_cast<std::uint32_t>(count) != 0 && static_cast<std::uint16_t>(count >> 32) == 0;
}

std::optional<PythonObjects::Text> PythonObjects::text(Object object) {
  std::array<__u64, PYTHON_TEXT_BUFFER_WORDS> words{};
  if (type_of(object) != Type::kStr ||
      !memory_.read(VirtAddr{object}, words.data(), release_.walk.text.ascii_data)) {
    return std::nullopt;
  }
  const python_text place = python_text_of(&release_.walk, words.data());
  if (!std::has_single_bit(place.character_size) || place.size > kLongestText) return std::nullopt;
  const std::uint64_t start = place.is_apart != 0 ? word(object + place.data) : object + place.data;
  const std::vector data = read_array<char>(memory_, start, place.size);
  if (data.size() != place.size) return std::nullopt;
  const std::size_t printed =
      std::min<std::size_t>(data.size(), std::size_t{PYTHON_TEXT_WORDS} * 8);
  std::copy_n(data.end() - static_cast<std::ptrdiff_t>(printed), printed,
              reinterpret_cast<char*>(words.data()));
  return Text{utf8_of({data.data(), data.size()}, place.character_size),
              print_of_text(words.data(), 0, printed)};
}

std::string PythonObjects::bytes(Object object, std::size_t limit) {
  if (type_of(object) != Type::kBytes) return "";
  const std::vector data = read_array<char>(memory_, object + release_.object_header + 16,
                                            std::min(field(object, 0), limit));
  return {data.begin(), data.end()};
}

std::optional<std::uint32_t> PythonObjects::small_int(Object object) {
  if (type_of(object) != Type::kInt) return std::nullopt;
  return memory_.get<std::uint32_t>(object + release_.object_header + 8);
}

std::vector<PythonObjects::Object> PythonObjects::tuple(Object object, std::size_t limit) {
  if (type_of(object) != Type::kTuple) return {};
  return read_array<Object>(memory_, object + release_.object_header + 8,
                            std::min(field(object, 0), limit));
}

std::vector<std::uint64_t> PythonObjects::words_of(Object object, std::size_t limit) const {
  const std::uint64_t size = field(class_of(object), kTypeSize) - release_.object_header;
  return read_array<std::uint64_t>(memory_, object + release_.object_header,
                                   std::min(size / 8, limit));
}

std::vector<PythonObjects::Item> PythonObjects::items_of(std::uint64_t keys, std::uint64_t values,
                                                         std::size_t limit) const {
  const auto header = memory_.get<std::array<std::uint64_t, 5>>(keys);
  if (!header) return {};
  const std::uint64_t size = (*header)[1];
  std::uint64_t entries = keys + 40 + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);
  std::uint64_t count = (*header)[4], entry_words = 3;
  if (release_.minor >= 11) {  // Bytes in place of `size`: logarithms, then whether keys are str.
    entries = keys + 32 + (std::uint64_t{1} << (size >> 8 & 63));
    count = (*header)[3];
    entry_words = (size >> 16 & 0xff) == 0 ? 3 : 2;
  }
  count = std::min(count, limit);
  if (values != 0 && release_.minor >= 13) {  // They begin with their capacity.
    count = std::min(count, word(values) & 0xff);
    values += 8;
  }
  const std::vector words = read_array<std::uint64_t>(memory_, entries, count * entry_words);
  const std::vector apart = read_array<Object>(memory_, values, values != 0 ? count : 0);
  std::vector<Item> items;
  for (std::size_t i = 0; i < words.size() / entry_words; ++i) {
    const std::size_t last = (i + 1) * entry_words - 1;
    Item item{entry_words == 3 ? words[last - 2] : 0, words[last - 1], words[last],
              entries + 8 * last};
    if (i < apart.size()) item.value = apart[i], item.slot = values + 8 * i;
    if (item.key != 0 && item.value != 0) items.push_back(item);
  }
  return items;
}

std::vector<PythonObjects::Item> PythonObjects::items(Object dict, std::size_t limit) {
  if (type_of(dict) != Type::kDict) return {};
  return items_of(field(dict, 16), field(dict, 24), limit);
}

std::vector<PythonObjects::Item> PythonObjects::attributes(Object object, std::size_t limit) {
  const Object type = class_of(object);
  const std::uint64_t flags = field(type, kTypeFlags);
  if (release_.minor < 11 || (flags & kHasManagedDict) == 0) {
    const auto offset = static_cast<std::int64_t>(field(type, kTypeDictOffset));
    return offset > 0 ? items(word(object + offset), limit) : std::vector<Item>{};
  }
  const Object dict = word(object - (release_.is_free_threaded() ? 8 : 24));
  if (dict != 0 && dict % 2 == 0) return items(dict, limit);
  std::uint64_t values = 0;
  if (release_.minor == 11) {
    values = word(object - 32);
  } else if (release_.minor == 12) {
    values = dict != 0 ? dict + 1 : 0;
  } else if ((flags & kHasInlineValues) != 0) {
    values = object + field(type, kTypeSize);
  }
  return values != 0 ? items_of(field(type, release_.cached_keys), values, limit)
                     : std::vector<Item>{};
}

PythonObjects::Item PythonObjects::find(std::span<const Item> items, std::string_view key) {
  Object& interned = interned_[std::string{key}];
  auto found = std::ranges::find(items, interned, &Item::key);
  if (found == items.end())
    found = std::ranges::find(items, key, [&](const Item& item) { return string(item.key); });
  if (found == items.end()) return {};
  interned = found->key;
  return *found;
}

}  // namespace jvmbpf
