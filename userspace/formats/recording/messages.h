#pragma once

// The model's small structures as protobuf messages. Each lists its fields once, for both ways.

#include <string>
#include <string_view>

#include "userspace/profile/model.h"

namespace jvmbpf::recording {

// A new or changed entry of a table.
template <typename T>
struct Numbered {
  std::uint32_t id = 0;
  T value;
};

struct LabelSet {
  Labels labels;
};

struct Lost {
  std::string cause;
  std::uint64_t count = 0;
};

template <typename T>
std::string encode_message(const T& message);

// Throws protozero::exception on malformed bytes. Strings come out as valid UTF-8.
template <typename T>
T decode_message(std::string_view bytes);

}  // namespace jvmbpf::recording
