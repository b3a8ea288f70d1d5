#include "userspace/formats/import/jfr_coding.h"

#include <absl/strings/numbers.h>

#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf {
namespace {

void append_modified_utf8(std::uint16_t unit, std::string& text) {
  const auto append = [&](int byte) { text.push_back(static_cast<char>(byte)); };
  if (unit < 0x80) return append(unit);
  if (unit < 0x800) {
    append(0xc0 | unit >> 6);
  } else {
    append(0xe0 | unit >> 12);
    append(0x80 | (unit >> 6 & 0x3f));
  }
  append(0x80 | (unit & 0x3f));
}

JfrClass::Coding jfr_coding_of(std::string_view name) {
  using enum JfrClass::Coding;
  if (name == "long" || name == "int" || name == "short" || name == "char") return kVarint;
  if (name == "boolean" || name == "byte") return kByte;
  if (name == "float") return kFloat;
  if (name == "double") return kDouble;
  return name == "java.lang.String" ? kString : kFields;
}

// The metadata is a tree of elements, which name their strings by index.
class JfrMetadataReader {
 public:
  JfrMetadataReader(std::string_view record, JfrClasses& classes)
      : bytes_(record), classes_(classes) {
    constexpr std::uint64_t kMostStrings = 1 << 20;
    for (int i = 0; i < 3; ++i) take_jfr_number(bytes_);  // Start, duration and id.
    const std::uint64_t count = take_jfr_number(bytes_);
    if (count > kMostStrings) throw JfrMalformed{};
    while (strings_.size() < count) {
      std::string text;
      take_jfr_string(bytes_, &text);
      strings_.push_back(text.substr(0, kLongestName));
    }
  }

  void read_element(JfrClass* owner, int depth) {
    constexpr int kDeepest = 8;
    constexpr std::size_t kMostClassesAndFields = 200'000;
    if (depth > kDeepest) throw JfrMalformed{};
    const std::string& kind = take_string();
    absl::flat_hash_map<std::string_view, const std::string*> attributes;
    for (std::uint64_t count = take_jfr_number(bytes_); count > 0; --count) {
      const std::string& key = take_string();
      attributes[key] = &take_string();
    }
    const auto attribute = [&](std::string_view key) {
      const auto found = attributes.find(key);
      return found == attributes.end() ? std::string{} : *found->second;
    };
    const auto class_of = [&](std::string_view key) {
      std::int64_t id = 0;
      if (!absl::SimpleAtoi(attribute(key), &id) || ++declared_ > kMostClassesAndFields)
        throw JfrMalformed{};
      return &classes_[id];
    };
    JfrClass* own = nullptr;
    if (kind == "class") {
      own = class_of("id");
      own->name = attribute("name");
      own->coding = jfr_coding_of(own->name);
    } else if (kind == "field" && owner != nullptr) {
      owner->fields.push_back({attribute("name"), class_of("class"),
                               attributes.contains("constantPool"),
                               !attribute("dimension").empty() && attribute("dimension") != "0"});
    }
    for (std::uint64_t count = take_jfr_number(bytes_); count > 0; --count)
      read_element(own, depth + 1);
  }

 private:
  static constexpr std::size_t kLongestName = 200;

  const std::string& take_string() {
    const std::uint64_t index = take_jfr_number(bytes_);
    if (index >= strings_.size()) throw JfrMalformed{};
    return strings_[index];
  }

  std::string_view bytes_;
  JfrClasses& classes_;
  std::vector<std::string> strings_;
  std::size_t declared_ = 0;
};

}  // namespace

std::string_view take_jfr_bytes(std::string_view& bytes, std::uint64_t size) {
  if (size > bytes.size()) throw JfrMalformed{};
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

// LEB128, but a ninth byte holds eight bits.
std::uint64_t take_jfr_number(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const std::uint64_t byte = static_cast<std::uint8_t>(bytes[at]);
    value |= (at == 8 ? byte : byte & 0x7f) << (7 * at);
    if (at == 8 || byte < 0x80) {
      bytes.remove_prefix(at + 1);
      return value;
    }
  }
  throw JfrMalformed{};
}

void take_jfr_string(std::string_view& bytes, std::string* text) {
  const char coding = take_jfr_bytes(bytes, 1)[0];
  if (coding == 0 || coding == 1) return;  // Null and empty.
  std::uint64_t count = take_jfr_number(bytes);
  if (coding == kJfrUtf16String) {
    for (; count > 0; --count) {
      const auto unit = static_cast<std::uint16_t>(take_jfr_number(bytes));
      if (text != nullptr && text->size() < recording::kMaxStringSize)
        append_modified_utf8(unit, *text);
    }
  } else if (coding == kJfrUtf8String || coding == kJfrLatin1String) {
    const std::string_view own = take_jfr_bytes(bytes, count).substr(0, recording::kMaxStringSize);
    if (text == nullptr) return;
    if (coding == kJfrUtf8String) return void(text->append(own));
    for (const char each : own) append_modified_utf8(static_cast<std::uint8_t>(each), *text);
  } else if (coding != kJfrPooledString) {
    throw JfrMalformed{};
  }
}

void read_jfr_metadata(std::string_view record, JfrClasses& classes) {
  JfrMetadataReader{record, classes}.read_element(nullptr, 0);
}

}  // namespace jvmbpf
