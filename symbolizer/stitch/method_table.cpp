#include "symbolizer/stitch/method_table.h"

#include <bit>

#include "symbolizer/jit/java_names.h"
#include "symbolizer/stitch/record_reader.h"

namespace jvmbpf {
namespace {

struct PublishedMethod {
  std::uint64_t id;
  std::string_view name;
  std::string_view descriptor;
  std::string_view lines;
};

PublishedMethod take_published_method(RecordReader& reader) {
  return {reader.take<std::uint64_t>(), reader.take_text(), reader.take_text(),
          reader.take_bytes(reader.take<std::uint16_t>() * sizeof(channel::LineEntry))};
}

// The entries need not be sorted.
std::uint32_t published_line(std::string_view lines, std::uint16_t bci) {
  if (bci >= channel::kNativeBci) return 0;
  channel::LineEntry best{};
  for (RecordReader reader{lines}; !reader.at_end();) {
    const auto entry = reader.take<channel::LineEntry>();
    if (entry.bci <= bci && entry.bci >= best.bci) best = entry;
  }
  return best.line;
}

}  // namespace

void MethodTable::add_class(std::string_view record) {
  constexpr std::size_t kBytesPerPlace = 32;
  if (bytes_ > kBudget) {
    over_budget_ = true;
    return;
  }
  RecordReader reader{record};
  reader.take_text();
  reader.take_text();
  const auto index = static_cast<std::uint32_t>(records_.size());
  std::size_t added = 0;
  while (!reader.at_end()) {
    const auto offset = static_cast<std::uint32_t>(record.size() - reader.rest().size());
    const PublishedMethod method = take_published_method(reader);
    if (!reader.ok() || method.id == 0) continue;
    // The JVM never gives an id to a second method, so a known one has only been published twice.
    if (places_.try_emplace(method.id, Place{index, offset}).second) ++added;
  }
  if (added == 0) return;
  records_.emplace_back(record);
  bytes_ += record.size() + sizeof(std::string) + added * kBytesPerPlace;
}

FrameId MethodTable::decode(Place place, std::uint16_t bci, FrameKind kind,
                            FrameTable& frames) const {
  const std::string_view record = records_[place.record];
  RecordReader class_part{record};
  const std::string_view signature = class_part.take_text();
  const std::string_view file = class_part.take_text();
  RecordReader method_part{record.substr(place.offset)};
  const PublishedMethod method = take_published_method(method_part);
  return frames.intern({.name = java_frame_name(signature, method.name),
                        .file = from_modified_utf8(file),
                        .signature = from_modified_utf8(method.descriptor),
                        .line = published_line(method.lines, bci),
                        .kind = kind,
                        .flags = bci == channel::kNativeBci ? kFrameNativeMethod : std::uint8_t{}});
}

FrameId MethodTable::name(channel::JavaFrame frame, FrameKind kind, FrameTable& frames) {
  const std::pair key{std::bit_cast<std::uint64_t>(frame), kind};
  if (const auto known = named_.find(key); known != named_.end()) return known->second;
  const auto place = places_.find(std::uint64_t{frame.method});
  if (place == places_.end() || named_.size() >= channel::kMaxMethodIds) {
    return frames.intern({.name = "[unknown Java method]", .kind = kind, .flags = kFrameUnnamed});
  }
  return named_[key] = decode(place->second, frame.bci, kind, frames);
}

}  // namespace jvmbpf
