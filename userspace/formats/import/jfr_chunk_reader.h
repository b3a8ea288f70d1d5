#pragma once

// Reads Flight Recorder's container: records whose fields the chunk's own metadata describes.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/formats/import/import_builder.h"
#include "userspace/formats/import/jfr_coding.h"

namespace jvmbpf {

class JfrValue;

struct JfrHeader {
  static constexpr std::size_t kSize = 68;
  // Nothing unless `bytes` start with a header that makes sense.
  static std::optional<JfrHeader> of(std::string_view bytes);

  std::uint64_t size = 0;  // Less than a header's until the chunk is first flushed.
  std::uint64_t metadata_offset = 0;
  Nanos start = 0;  // Since 1970.
  Nanos duration = 0;
  std::int64_t start_ticks = 0;
  double ticks_per_ns = 1;

  [[nodiscard]] Nanos length_of(std::int64_t ticks) const;
  // From its start to its end, so that it is rounded as the JDK does.
  [[nodiscard]] Nanos duration_of(const JfrValue& event) const;
  [[nodiscard]] Nanos time_of(std::int64_t ticks) const;
};

class JfrChunkReader;

// An event, or a field's value. It is read only when asked. One that is absent is 0 and empty.
class JfrValue {
 public:
  JfrValue() = default;
  JfrValue(JfrChunkReader& chunk, const JfrClass& type, std::string_view bytes)
      : chunk_(&chunk), type_(&type), bytes_(bytes) {}

  explicit operator bool() const { return type_ != nullptr; }
  JfrValue operator[](std::string_view field) const;
  [[nodiscard]] std::int64_t number() const;
  [[nodiscard]] std::string text() const;
  void for_each(const std::function<void(const JfrValue&)>& take) const;

  // The same for each use of one constant, within a chunk.
  [[nodiscard]] const void* identity() const { return bytes_.data(); }
  // Of an array's element.
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Whether it refers to a constant that the chunk lacks.
  [[nodiscard]] bool is_missing() const { return is_missing_; }

 private:
  [[nodiscard]] JfrValue constant(const JfrClass& type, std::string_view bytes) const;

  JfrChunkReader* chunk_ = nullptr;
  const JfrClass* type_ = nullptr;
  std::string_view bytes_;  // They may go on past the value.
  const JfrClass::Field* array_ = nullptr;
  bool is_missing_ = false;
};

class JfrChunkReader {
 public:
  // `bytes` are the chunk with its header, or its start if it is cut.
  JfrChunkReader(const JfrHeader& header, std::string_view bytes, ImportBuilder& builder);

  // Otherwise events and constants are missing from some point on.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::size_t whole_bytes() const { return JfrHeader::kSize + records_.size(); }
  [[nodiscard]] const JfrClass* type(std::string_view name) const;
  [[nodiscard]] const JfrClass* type(std::uint64_t id) const;
  void for_each_event(const std::function<void(const JfrClass&, const JfrValue&)>& take);

  const JfrHeader header;

 private:
  friend JfrValue;

  void read_pools(std::string_view record);
  // Each removes one value from the front of `bytes`.
  void skip(const JfrClass& type, std::string_view& bytes, int depth = 0);
  void skip(const JfrClass::Field& field, std::string_view& bytes, int depth = 0);
  void spend(std::size_t steps);
  // Whether there are still few enough for the rest to be worth reading.
  bool survives_fault();

  ImportBuilder& builder_;
  std::string_view records_;
  bool is_whole_ = true;
  std::size_t steps_left_;  // Constants that refer to each other could make a small file endless.
  std::size_t held_ = 0;
  JfrClasses types_;
  std::size_t faults_ = 0;
};

}  // namespace jvmbpf
