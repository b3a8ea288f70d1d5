#pragma once

// How Flight Recorder codes numbers, strings and the description of its types.

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jvmbpf {

// Thrown by all that reads a chunk.
struct JfrMalformed {};

constexpr std::string_view kJfrMagic{"FLR\0", 4};
// A string's first byte.
constexpr char kJfrPooledString = 2, kJfrUtf8String = 3, kJfrUtf16String = 4, kJfrLatin1String = 5;

// Each removes what it reads from the front of `bytes`.
std::string_view take_jfr_bytes(std::string_view& bytes, std::uint64_t size);
std::uint64_t take_jfr_number(std::string_view& bytes);
// Appends its start to `text`, unless that is null, in modified UTF-8. A pooled one is empty.
void take_jfr_string(std::string_view& bytes, std::string* text);

struct JfrClass {
  enum class Coding : std::uint8_t { kFields, kVarint, kByte, kFloat, kDouble, kString };
  struct Field {
    std::string name;
    const JfrClass* type = nullptr;
    bool is_pooled = false;
    bool is_array = false;
  };

  std::string name;
  Coding coding = Coding::kFields;
  std::vector<Field> fields;
  absl::flat_hash_map<std::uint64_t, std::string_view> pool;  // Each from its first byte on.
};

using JfrClasses = absl::node_hash_map<std::uint64_t, JfrClass>;  // By id.

void read_jfr_metadata(std::string_view record, JfrClasses& classes);

}  // namespace jvmbpf
