#include "userspace/formats/import/pprof_message.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "userspace/formats/import/readers.h"

namespace jvmbpf {

PprofMessage::PprofMessage(std::string_view bytes, ImportBuilder& builder) : builder_(builder) {
  try {
    for (protozero::pbf_reader reader{bytes.data(), bytes.size()}; reader.next();) {
      builder.check_room_for(3 * fields_.size() * sizeof(Field));
      const Tag tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        fields_.push_back({tag, true, reader.get_uint64(), {}});
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        fields_.push_back({tag, false, 0, {view.data(), view.size()}});
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    builder.count_fault();
    is_whole_ = false;
  }
}

std::uint64_t PprofMessage::number(Tag tag) const {
  std::uint64_t last = 0;
  for (const Field& field : fields_) {
    if (field.tag == tag) last = field.number;
  }
  return last;
}

std::vector<std::uint64_t> PprofMessage::numbers(Tag tag) const {
  constexpr std::size_t kMost = 1 << 20;  // Far more than a stack keeps.
  std::vector<std::uint64_t> found;
  try {
    for (const Field& field : fields_) {
      if (field.tag != tag) continue;
      if (field.is_number) found.push_back(field.number);
      const char* end = field.bytes.data() + field.bytes.size();
      for (const char* at = field.bytes.data(); at != end && found.size() < kMost;)
        found.push_back(protozero::decode_varint(&at, end));
    }
  } catch (const protozero::exception&) {
    builder_.count_fault();
    is_whole_ = false;
  }
  return found;
}

std::vector<std::string_view> PprofMessage::parts(Tag tag) const {
  std::vector<std::string_view> found;
  for (const Field& field : fields_) {
    if (field.tag == tag && !field.is_number) found.push_back(field.bytes);
  }
  return found;
}

std::pair<Event, std::uint64_t> event_of_pprof_type(const std::string& type,
                                                    const std::string& unit) {
  struct Unit {
    std::string_view theirs;
    const char* ours;
    std::uint64_t scale;
  };
  constexpr Unit kUnits[] = {{"nanoseconds", "ns", 1},
                             {"ns", "ns", 1},
                             {"microseconds", "ns", kMicrosecond},
                             {"us", "ns", kMicrosecond},
                             {"milliseconds", "ns", kMillisecond},
                             {"ms", "ns", kMillisecond},
                             {"seconds", "ns", kSecond},
                             {"bytes", "bytes", 1},
                             {"kilobytes", "bytes", 1 << 10},
                             {"megabytes", "bytes", 1 << 20}};
  const auto* found = std::ranges::find(kUnits, unit, &Unit::theirs);
  const Unit known = found == std::end(kUnits) ? Unit{"", "count", 1} : *found;
  if (type != "alloc_space" && type != "inuse_space")
    return {event_like_ours(type.empty() ? "samples" : type, known.ours), known.scale};
  Event heap = event_like_ours(type == "alloc_space" ? "alloc" : "live", known.ours);
  heap.leaf = LeafKind::kCode;
  return {heap, known.scale};
}

// It has no magic number. So: fields that a profile has, and a byte that no text has.
bool is_pprof(std::string_view head) {
  constexpr protozero::pbf_tag_type kLastField = 15;
  constexpr std::size_t kEnough = 8;  // Damage further on is for the reader to tell of.
  if (std::ranges::none_of(head, [](unsigned char c) { return c < '\t'; })) return false;
  std::size_t fields = 0;
  try {
    for (protozero::pbf_reader reader{head.data(), head.size()}; reader.next() && fields < kEnough;
         ++fields) {
      const bool is_part = reader.tag() <= pprof::kString || reader.tag() == pprof::kPeriodType;
      const auto wire_type =
          is_part ? protozero::pbf_wire_type::length_delimited : protozero::pbf_wire_type::varint;
      if (reader.tag() > kLastField ||
          (reader.wire_type() != wire_type && reader.tag() != pprof::kComment))
        return false;
      reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return fields >= 2;
  } catch (const protozero::exception&) {
    return false;
  }
  return fields >= 2;
}

}  // namespace jvmbpf
