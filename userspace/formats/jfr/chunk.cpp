#include "userspace/formats/jfr/chunk.h"

#include <utility>

#include "base/text.h"
#include "userspace/profile/numbering.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kJfrMetadataRecord = 0;
constexpr std::uint64_t kJfrPoolsRecord = 1;
constexpr std::uint64_t kJfrFirstType = 20;
constexpr std::uint64_t kJfrHeaderSize = 68;

// A record starts with its size, which counts itself.
std::string jfr_record(std::uint64_t type, std::string_view body) {
  const std::string id = JfrValues{}.number(type).bytes();
  for (std::size_t digits = 1;; ++digits) {
    std::string record = JfrValues{}.number(digits + id.size() + body.size()).bytes();
    if (record.size() == digits) return record.append(id).append(body);
  }
}

void append_big_endian(std::string& bytes, std::uint64_t value, int size) {
  for (int i = size - 1; i >= 0; --i) bytes.push_back(static_cast<char>(value >> (8 * i)));
}

// The metadata is a tree of these.
struct JfrElement {
  std::string name;
  std::vector<std::pair<std::string, std::string>> attributes{};
  std::vector<JfrElement> children{};

  void set(std::string_view key, std::string_view value) { attributes.emplace_back(key, value); }

  void encode(Numbering<std::string>& strings, JfrValues& out) const {
    out.number(strings(name)).number(attributes.size());
    for (const auto& [key, value] : attributes) out.number(strings(key)).number(strings(value));
    out.number(children.size());
    for (const JfrElement& child : children) child.encode(strings, out);
  }
};

}  // namespace

JfrValues& JfrValues::number(std::uint64_t value) {
  // LEB128, but a ninth byte holds eight bits.
  for (int i = 0; i < 8 && value >= 0x80; ++i, value >>= 7) {
    bytes_.push_back(static_cast<char>(value | 0x80));
  }
  bytes_.push_back(static_cast<char>(value));
  return *this;
}

JfrValues& JfrValues::text(std::string_view value) {
  constexpr std::uint64_t kEmpty = 1;
  constexpr std::uint64_t kUtf8 = 3;
  if (value.empty()) return number(kEmpty);  // JDK 25 reads UTF-8 of no length as null.
  const std::string safe = printable(value);
  number(kUtf8).number(safe.size()).bytes_ += safe;
  return *this;
}

JfrValues& JfrValues::append(const JfrValues& other) {
  bytes_ += other.bytes_;
  return *this;
}

JfrChunk::JfrChunk(std::vector<JfrType> types) : types_(std::move(types)) {
  for (const JfrType& type : types_) ids_.emplace(type.name, kJfrFirstType + ids_.size());
}

void JfrChunk::add_event(std::string_view type, const JfrValues& values) {
  events_ += jfr_record(ids_.at(type), values.bytes());
}

std::uint64_t JfrChunk::constant(std::string_view type, const JfrValues& values) {
  auto& pool = pools_[ids_.at(type)];
  return pool.try_emplace(values.bytes(), pool.size() + 1).first->second;
}

void JfrChunk::define(std::string_view type, std::uint64_t key, const JfrValues& values) {
  pools_[ids_.at(type)][values.bytes()] = key;
}

std::string JfrChunk::pools() const {
  // Start, duration, the distance to earlier pools, and flags.
  std::string body =
      JfrValues{}.number(0).number(0).number(0).number(1).number(pools_.size()).bytes();
  for (const auto& [type, pool] : pools_) {
    body += JfrValues{}.number(type).number(pool.size()).bytes();
    for (const auto& [values, key] : pool)
      body.append(JfrValues{}.number(key).bytes()).append(values);
  }
  return jfr_record(kJfrPoolsRecord, body);
}

std::string JfrChunk::metadata() const {
  const auto id_text = [&](std::string_view type) { return std::to_string(ids_.at(type)); };
  const auto annotation = [&](std::string_view type, std::string_view value) {
    JfrElement element{"annotation", {{"class", id_text(type)}}};
    if (!value.empty()) element.set("value", value);
    return element;
  };
  JfrElement classes{"metadata"};
  for (const JfrType& type : types_) {
    JfrElement element{"class", {{"name", std::string{type.name}}, {"id", id_text(type.name)}}};
    if (type.role == JfrType::Role::kWrapper) element.set("simpleType", "true");
    if (type.role == JfrType::Role::kEvent) element.set("superType", "jdk.jfr.Event");
    if (type.role == JfrType::Role::kAnnotation || type.role == JfrType::Role::kUnit) {
      element.set("superType", "java.lang.annotation.Annotation");
    }
    for (const JfrField& field : type.fields) {
      JfrElement child{"field",
                       {{"name", std::string{field.name}}, {"class", id_text(field.type)}}};
      if (field.storage == JfrField::Storage::kPooled) child.set("constantPool", "true");
      if (field.storage == JfrField::Storage::kArray) child.set("dimension", "1");
      if (!field.annotation.empty()) {
        child.children.push_back(annotation(field.annotation, field.annotation_value));
      }
      element.children.push_back(std::move(child));
    }
    if (type.role == JfrType::Role::kUnit)
      element.children.push_back(annotation("jdk.jfr.ContentType", ""));
    if (!type.label.empty()) element.children.push_back(annotation("jdk.jfr.Label", type.label));
    classes.children.push_back(std::move(element));
  }
  const JfrElement region{"region", {{"locale", "en_US"}, {"gmtOffset", "0"}}};

  Numbering<std::string> strings;
  JfrValues tree;
  JfrElement{"root", {}, {std::move(classes), region}}.encode(strings, tree);
  JfrValues body;
  body.number(0).number(0).number(1).number(strings.size());  // Start, duration and an id first.
  for (const std::string& string : strings.values()) body.text(string);
  return jfr_record(kJfrMetadataRecord, body.append(tree).bytes());
}

void JfrChunk::write(Nanos start_unix_time, Nanos from, Nanos to, Output& out) const {
  constexpr std::uint64_t kMajorVersion = 2;
  constexpr std::uint64_t kCompressedIntegers = 1;
  const std::string description = metadata();
  const std::string constants = pools();
  const std::uint64_t pools_offset = kJfrHeaderSize + description.size() + events_.size();

  std::string header{"FLR\0", 4};
  append_big_endian(header, kMajorVersion, 2);
  append_big_endian(header, 0, 2);
  for (const std::uint64_t value :
       {pools_offset + constants.size(), pools_offset, kJfrHeaderSize}) {
    append_big_endian(header, value, 8);
  }
  for (const Nanos value : {start_unix_time + from, to - from, from, kSecond}) {
    append_big_endian(header, value, 8);
  }
  append_big_endian(header, kCompressedIntegers, 4);
  out.write(header);
  out.write(description);
  out.write(events_);
  out.write(constants);
}

}  // namespace jvmbpf
