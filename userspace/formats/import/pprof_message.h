#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "userspace/formats/import/import_builder.h"
#include "userspace/formats/import/pprof_fields.h"

namespace jvmbpf {

// One protobuf message of a pprof file, split into its fields.
class PprofMessage {
 public:
  using Tag = protozero::pbf_tag_type;

  // Keeps the fields that are whole.
  PprofMessage(std::string_view bytes, ImportBuilder& builder);

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::uint64_t number(Tag tag) const;
  // Of a repeated field, packed or not.
  [[nodiscard]] std::vector<std::uint64_t> numbers(Tag tag) const;
  // Strings or messages.
  [[nodiscard]] std::vector<std::string_view> parts(Tag tag) const;

 private:
  struct Field {
    Tag tag;
    bool is_number;
    std::uint64_t number;
    std::string_view bytes;
  };

  ImportBuilder& builder_;
  absl::InlinedVector<Field, 8> fields_;
  mutable bool is_whole_ = true;
};

// What a sample type is to us, and by how much its values must be multiplied.
std::pair<Event, std::uint64_t> event_of_pprof_type(const std::string& type,
                                                    const std::string& unit);

}  // namespace jvmbpf
