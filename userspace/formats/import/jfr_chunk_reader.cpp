#include "userspace/formats/import/jfr_chunk_reader.h"

#include <algorithm>

#include "symbolizer/jit/java_names.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kJfrMetadataType = 0, kJfrPoolsType = 1;
constexpr int kMostJfrNesting = 8;

std::uint64_t big_endian_at(std::string_view bytes, std::size_t offset) {
  std::uint64_t value = 0;
  for (const char byte : bytes.substr(offset, 8))
    value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

Nanos bounded_nanos(double time) {
  constexpr auto kLongest = static_cast<double>(kLongestImportTime);
  return static_cast<Nanos>(std::clamp(time, -kLongest, kLongest));
}

// Removes a record from the front, and gives its type and fields.
std::pair<std::uint64_t, std::string_view> take_jfr_record(std::string_view& bytes) {
  std::string_view size_field = bytes, rest = bytes;
  std::string_view record = take_jfr_bytes(rest, take_jfr_number(size_field));
  take_jfr_number(record);
  const std::uint64_t type = take_jfr_number(record);
  bytes = rest;
  return {type, record};
}

}  // namespace

std::optional<JfrHeader> JfrHeader::of(std::string_view bytes) {
  if (bytes.size() < kSize || !bytes.starts_with(kJfrMagic)) return std::nullopt;
  const std::uint64_t start = big_endian_at(bytes, 32), duration = big_endian_at(bytes, 40);
  const auto frequency = static_cast<std::int64_t>(big_endian_at(bytes, 56));
  if (start > kLatestImportTime || duration > kLongestImportTime || frequency <= 0)
    return std::nullopt;
  return JfrHeader{big_endian_at(bytes, 8),
                   big_endian_at(bytes, 24),
                   static_cast<Nanos>(start),
                   static_cast<Nanos>(duration),
                   static_cast<std::int64_t>(big_endian_at(bytes, 48)),
                   static_cast<double>(frequency) / kSecond};
}

Nanos JfrHeader::length_of(std::int64_t ticks) const {
  return std::max<Nanos>(bounded_nanos(static_cast<double>(ticks) / ticks_per_ns), 0);
}

Nanos JfrHeader::time_of(std::int64_t ticks) const {
  const auto since = static_cast<std::int64_t>(static_cast<std::uint64_t>(ticks) - start_ticks);
  return start + bounded_nanos(static_cast<double>(since) / ticks_per_ns);
}

Nanos JfrHeader::duration_of(const JfrValue& event) const {
  const std::int64_t from = event["startTime"].number();
  const std::uint64_t to = static_cast<std::uint64_t>(from) + event["duration"].number();
  return std::max<Nanos>(time_of(static_cast<std::int64_t>(to)) - time_of(from), 0);
}

JfrValue JfrValue::constant(const JfrClass& type, std::string_view bytes) const {
  const std::uint64_t key = take_jfr_number(bytes);
  if (const auto found = type.pool.find(key); found != type.pool.end())
    return {*chunk_, type, found->second};
  JfrValue absent;
  absent.is_missing_ = key != 0;
  return absent;
}

JfrValue JfrValue::operator[](std::string_view name) const {
  if (type_ == nullptr || array_ != nullptr) return {};
  std::string_view bytes = bytes_;
  for (const JfrClass::Field& field : type_->fields) {
    if (field.name != name) {
      chunk_->skip(field, bytes);
      continue;
    }
    if (field.is_pooled && !field.is_array) return constant(*field.type, bytes);
    JfrValue value{*chunk_, *field.type, bytes};
    if (field.is_array) value.array_ = &field;
    return value;
  }
  return {};
}

std::int64_t JfrValue::number() const {
  if (type_ == nullptr || array_ != nullptr) return 0;
  std::string_view bytes = bytes_;
  if (type_->coding == JfrClass::Coding::kByte) return take_jfr_bytes(bytes, 1)[0];
  if (type_->coding != JfrClass::Coding::kVarint) return 0;
  const std::uint64_t value = take_jfr_number(bytes);
  return type_->name == "int" ? static_cast<std::int32_t>(value) : static_cast<std::int64_t>(value);
}

// A symbol or a state wraps a string, which may itself be a constant.
std::string JfrValue::text() const {
  JfrValue value = *this;
  for (int hops = 0; hops < kMostJfrNesting && value && value.array_ == nullptr; ++hops) {
    std::string_view bytes = value.bytes_;
    if (value.type_->coding != JfrClass::Coding::kString) {
      value = value.type_->fields.empty() ? JfrValue{} : value[value.type_->fields[0].name];
    } else if (bytes.starts_with(kJfrPooledString)) {
      value = constant(*value.type_, bytes.substr(1));
    } else {
      std::string text;
      take_jfr_string(bytes, &text);
      chunk_->spend(std::max(text.size(), value.bytes_.starts_with(kJfrUtf16String)
                                              ? value.bytes_.size() - bytes.size()
                                              : 0));
      return from_modified_utf8(text);
    }
  }
  return "";
}

void JfrValue::for_each(const std::function<void(const JfrValue&)>& take) const {
  if (array_ == nullptr) return;
  const JfrClass::Field element{{}, type_, array_->is_pooled};
  std::string_view bytes = bytes_;
  for (std::uint64_t count = take_jfr_number(bytes); count > 0; --count) {
    std::string_view own = bytes;
    chunk_->skip(element, bytes);
    own.remove_suffix(bytes.size());
    take(element.is_pooled ? constant(*type_, own) : JfrValue{*chunk_, *type_, own});
  }
}

void JfrChunkReader::spend(std::size_t steps) {
  if (steps > steps_left_) throw JfrMalformed{};
  steps_left_ -= steps;
}

bool JfrChunkReader::survives_fault() {
  constexpr std::size_t kMostFaults = 100;
  is_whole_ = false;
  builder_.count_fault();
  return ++faults_ < kMostFaults;
}

void JfrChunkReader::skip(const JfrClass& type, std::string_view& bytes, int depth) {
  using enum JfrClass::Coding;
  spend(1);
  switch (type.coding) {
    case kVarint:
      return void(take_jfr_number(bytes));
    case kByte:
      return void(take_jfr_bytes(bytes, 1));
    case kFloat:
      return void(take_jfr_bytes(bytes, 4));
    case kDouble:
      return void(take_jfr_bytes(bytes, 8));
    case kString: {
      const std::string_view before = bytes;
      take_jfr_string(bytes, nullptr);
      return spend(before.starts_with(kJfrUtf16String) ? before.size() - bytes.size() : 0);
    }
    case kFields:
      if (depth > kMostJfrNesting) throw JfrMalformed{};
      for (const JfrClass::Field& field : type.fields) skip(field, bytes, depth + 1);
  }
}

void JfrChunkReader::skip(const JfrClass::Field& field, std::string_view& bytes, int depth) {
  spend(1);
  for (std::uint64_t count = field.is_array ? take_jfr_number(bytes) : 1; count > 0; --count) {
    if (field.is_pooled) {
      spend(1);
      take_jfr_number(bytes);
    } else {
      skip(*field.type, bytes, depth);
    }
  }
}

void JfrChunkReader::read_pools(std::string_view record) {
  constexpr std::size_t kHeldByAConstant = 64;
  for (int i = 0; i < 3; ++i) take_jfr_number(record);  // Start, duration and the previous pools.
  take_jfr_bytes(record, 1);
  for (std::uint64_t pools = take_jfr_number(record); pools > 0; --pools) {
    const auto type = types_.find(take_jfr_number(record));
    if (type == types_.end()) throw JfrMalformed{};
    for (std::uint64_t count = take_jfr_number(record); count > 0; --count) {
      const std::uint64_t key = take_jfr_number(record);
      const std::string_view value = record;
      skip(type->second, record);
      if (type->second.pool.try_emplace(key, value).second)
        builder_.check_room_for(held_ += kHeldByAConstant);
    }
  }
}

JfrChunkReader::JfrChunkReader(const JfrHeader& chunk_header, std::string_view bytes,
                               ImportBuilder& builder)
    : header(chunk_header),
      builder_(builder),
      is_whole_(bytes.size() == header.size),
      steps_left_(256 * bytes.size()),
      held_(bytes.size()) {
  // The header leads to the chunk's end, which a cut one lacks. JDK 14 and later also write their
  // metadata and constants about once a second.
  std::string_view metadata, rest = bytes.substr(JfrHeader::kSize);
  std::vector<std::string_view> pools;
  try {
    while (!rest.empty()) {
      const bool is_past_metadata = bytes.size() - rest.size() > header.metadata_offset;
      const auto [type, record] = take_jfr_record(rest);
      if (type == kJfrMetadataType && (metadata.empty() || !is_past_metadata)) metadata = record;
      if (type == kJfrPoolsType) pools.push_back(record);
    }
  } catch (const JfrMalformed&) {
    is_whole_ = false;
  }
  records_ = bytes.substr(JfrHeader::kSize, bytes.size() - rest.size() - JfrHeader::kSize);
  read_jfr_metadata(metadata, types_);
  for (const std::string_view record : pools) {
    try {
      read_pools(record);
    } catch (const JfrMalformed&) {
      if (!survives_fault()) break;
    }
  }
}

const JfrClass* JfrChunkReader::type(std::string_view name) const {
  const auto found =
      std::ranges::find_if(types_, [&](auto& each) { return each.second.name == name; });
  return found == types_.end() ? nullptr : &found->second;
}

const JfrClass* JfrChunkReader::type(std::uint64_t id) const {
  const auto found = types_.find(id);
  return found == types_.end() ? nullptr : &found->second;
}

void JfrChunkReader::for_each_event(
    const std::function<void(const JfrClass&, const JfrValue&)>& take) {
  for (std::string_view rest = records_; !rest.empty();) {
    const auto [id, record] = take_jfr_record(rest);
    if (id <= kJfrPoolsType) continue;
    try {
      const JfrClass* event = type(id);
      if (event == nullptr) throw JfrMalformed{};
      take(*event, {*this, *event, record});
    } catch (const JfrMalformed&) {
      if (!survives_fault()) return;
    }
  }
}

}  // namespace jvmbpf
