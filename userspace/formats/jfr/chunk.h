#pragma once

// Flight Recorder's container: typed records, constant pools and the metadata that describes both.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "userspace/formats/output.h"

namespace jvmbpf {

// Values, in the order of their type's fields.
class JfrValues {
 public:
  JfrValues& number(std::uint64_t value);  // Also a boolean, an array's length or a pool's key.
  JfrValues& text(std::string_view value);
  JfrValues& append(const JfrValues& other);
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

struct JfrField {
  enum class Storage : std::uint8_t { kInline, kPooled, kArray };

  std::string_view name{};
  std::string_view type{};
  Storage storage = Storage::kInline;
  std::string_view annotation{};  // Gives a number its unit.
  std::string_view annotation_value{};
};

struct JfrType {
  // A unit is an annotation that makes readers format its field.
  enum class Role : std::uint8_t { kValue, kWrapper, kAnnotation, kUnit, kEvent };

  std::string_view name{};
  Role role = Role::kValue;
  std::vector<JfrField> fields{};
  std::string_view label{};
};

// One chunk, which is a whole file. Its ticks are nanoseconds since the recording's start.
class JfrChunk {
 public:
  explicit JfrChunk(std::vector<JfrType> types);  // Every type that any of them names.

  [[nodiscard]] std::uint64_t id_of(std::string_view type) const { return ids_.at(type); }
  void add_event(std::string_view type, const JfrValues& values);
  // The key of a constant, the same for equal values. Key 0 is null.
  std::uint64_t constant(std::string_view type, const JfrValues& values);
  // For a type whose keys some readers go by.
  void define(std::string_view type, std::uint64_t key, const JfrValues& values);

  void write(Nanos start_unix_time, Nanos from, Nanos to, Output& out) const;

 private:
  [[nodiscard]] std::string pools() const;
  [[nodiscard]] std::string metadata() const;

  std::vector<JfrType> types_;
  std::map<std::string_view, std::uint64_t> ids_;
  std::map<std::uint64_t, std::map<std::string, std::uint64_t>> pools_;
  std::string events_;
};

}  // namespace jvmbpf
