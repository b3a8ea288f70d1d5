#include "userspace/formats/recording/messages.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <tuple>

#include "base/text.h"
#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf::recording {
namespace {

template <typename T, typename Plain>
concept Is = std::is_same_v<std::remove_const_t<T>, Plain>;
template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
using Detail = std::pair<std::string, std::string>;

// A field's number is its place in the list, from 1: add at the end, and never remove one.
auto fields_of(Is<RecordingInfo> auto& m) {
  return std::tie(m.start_unix_time, m.command_line, m.jvmbpf_version, m.host, m.kernel,
                  m.architecture, m.cpu_model, m.clock_source, m.cpus, m.memory_bytes);
}
auto fields_of(Is<Event> auto& m) {
  return std::tie(m.name, m.unit, m.period, m.quantity, m.timing, m.leaf, m.sees_only);
}
auto fields_of(Is<JvmInfo> auto& m) {
  return std::tie(m.version, m.vm_name, m.mode, m.agent, m.audited, m.agreed, m.flags);
}
auto fields_of(Is<Numbered<Process>> auto& m) {
  auto& p = m.value;
  return std::tie(m.id, p.pid, p.name, p.cgroup, p.container, p.pod, p.pod_namespace, p.jvm,
                  p.notes, p.key, p.service, p.container_id, p.ended_earlier);
}
auto fields_of(Is<Numbered<Thread>> auto& m) {
  return std::tie(m.id, m.value.process, m.value.tid, m.value.name, m.value.virtual_id);
}
auto fields_of(Is<Gauge> auto& m) { return std::tie(m.name, m.process, m.time, m.value); }
auto fields_of(Is<Span> auto& m) {
  return std::tie(m.kind, m.name, m.process, m.thread, m.start, m.duration, m.details, m.cut_off,
                  m.cut_before);
}
auto fields_of(Is<Detail> auto& m) { return std::tie(m.first, m.second); }
auto fields_of(Is<LabelSet> auto& m) { return std::tie(m.labels); }
auto fields_of(Is<Lost> auto& m) { return std::tie(m.cause, m.count); }
auto fields_of(Is<TimeRange> auto& m) { return std::tie(m.from, m.to); }
auto fields_of(Is<Cost> auto& m) { return std::tie(m.cpu_time, m.peak_rss_bytes, m.bpf_map_bytes); }

template <typename T>
void put_field(protozero::pbf_writer& writer, std::uint32_t number, const T& value) {
  if constexpr (Scalar<T>) {
    writer.add_uint64(number, static_cast<std::uint64_t>(value));
  } else if constexpr (Is<T, std::string>) {
    writer.add_bytes(number, std::string{truncate_utf8(value, kMaxStringSize)});
  } else if constexpr (requires { value.has_value(); }) {
    if (value) put_field(writer, number, *value);
  } else if constexpr (Is<T, std::vector<std::string>>) {
    for (const std::string& item : value) put_field(writer, number, item);
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& entry : value) put_field(writer, number, Detail{entry});
  } else {
    writer.add_message(number, encode_message(value));
  }
}

template <typename T>
void get_field(protozero::pbf_reader& reader, T& value) {
  const auto expect = [&](protozero::pbf_wire_type type) {
    if (reader.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception{};
  };
  if constexpr (Scalar<T>) {
    expect(protozero::pbf_wire_type::varint);
    value = static_cast<T>(reader.get_uint64());
  } else if constexpr (requires { value.has_value(); }) {
    get_field(reader, value.emplace(typename T::value_type{}));
  } else if constexpr (Is<T, std::vector<std::string>>) {
    get_field(reader, value.emplace_back());
  } else if constexpr (requires { typename T::mapped_type; }) {
    Detail entry;
    get_field(reader, entry);
    value.insert(entry);
  } else {
    expect(protozero::pbf_wire_type::length_delimited);
    if constexpr (Is<T, std::string>) {
      value = to_valid_utf8(reader.get_bytes());
    } else {
      value = decode_message<T>(reader.get_bytes());
    }
  }
}

}  // namespace

template <typename T>
std::string encode_message(const T& message) {
  std::string bytes;
  protozero::pbf_writer writer{bytes};
  std::uint32_t number = 0;
  std::apply([&](const auto&... field) { (put_field(writer, ++number, field), ...); },
             fields_of(message));
  return bytes;
}

template <typename T>
T decode_message(std::string_view bytes) {
  T message;
  for (protozero::pbf_reader reader{bytes.data(), bytes.size()}; reader.next();) {
    std::uint32_t number = 0;
    const auto take = [&](auto& field) {
      if (++number != reader.tag()) return false;
      get_field(reader, field);
      return true;
    };
    if (!std::apply([&](auto&... field) { return (take(field) || ...); }, fields_of(message))) {
      reader.skip();
    }
  }
  return message;
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type.
#define RECORDING_MESSAGE(T)                     \
  template std::string encode_message(const T&); \
  template T decode_message<T>(std::string_view)
// NOLINTEND(bugprone-macro-parentheses)
RECORDING_MESSAGE(RecordingInfo);
RECORDING_MESSAGE(Event);
RECORDING_MESSAGE(Numbered<Process>);
RECORDING_MESSAGE(Numbered<Thread>);
RECORDING_MESSAGE(Gauge);
RECORDING_MESSAGE(Span);
RECORDING_MESSAGE(LabelSet);
RECORDING_MESSAGE(Lost);
RECORDING_MESSAGE(TimeRange);
RECORDING_MESSAGE(Cost);

}  // namespace jvmbpf::recording
