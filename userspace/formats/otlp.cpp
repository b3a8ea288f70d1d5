#include "userspace/formats/otlp.h"

#include <array>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "userspace/formats/output.h"
#include "userspace/profile/numbering.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/selection.h"

namespace jvmbpf {
namespace {

// Field numbers of OpenTelemetry's profiles.proto and common.proto.
namespace otlp {
// clang-format off
constexpr protozero::pbf_tag_type
    kResourceProfiles = 1, kDictionary = 2,                              // The request
    kMappings = 1, kLocations = 2, kFunctions = 3, kLinks = 4,           // ProfilesDictionary
    kStrings = 5, kAttributes = 6, kStacks = 7,
    kResource = 1, kScopeProfiles = 2,                                   // ResourceProfiles
    kResourceAttribute = 1,                                              // Resource
    kKey = 1, kValue = 2,                                                // KeyValue(AndUnit)
    kStringValue = 1,                                                    // AnyValue
    kScope = 1, kProfile = 2,                                            // ScopeProfiles
    kScopeName = 1, kScopeVersion = 2,                                   // InstrumentationScope
    kSampleType = 1, kSample = 2, kTime = 3, kDuration = 4,              // Profile
    kPeriodType = 5, kPeriod = 6, kProfileId = 7,
    kType = 1, kUnit = 2,                                                // ValueType
    kStack = 1, kValues = 4,                                             // Sample
    kStackLocations = 1,                                                 // Stack
    kMapping = 1, kLine = 3, kLocationAttributes = 4,                    // Location
    kFunction = 1, kLineNumber = 2,                                      // Line
    kName = 1, kFile = 3,                                                // Function
    kMappingFile = 4,                                                    // Mapping
    kTraceId = 1, kSpanId = 2;                                           // Link
// clang-format on
}  // namespace otlp

// Leaves out zeros, so that equal messages have equal bytes and the zero value has none.
class OtlpMessage {
 public:
  OtlpMessage& number(protozero::pbf_tag_type field, std::uint64_t value) {
    if (value != 0) writer().add_uint64(field, value);
    return *this;
  }
  OtlpMessage& fixed(protozero::pbf_tag_type field, std::uint64_t value) {
    writer().add_fixed64(field, value);
    return *this;
  }
  OtlpMessage& packed(protozero::pbf_tag_type field, const std::vector<std::uint64_t>& values) {
    writer().add_packed_uint64(field, values.begin(), values.end());
    return *this;
  }
  OtlpMessage& add(protozero::pbf_tag_type field, const std::string& value) {
    writer().add_bytes(field, value);
    return *this;
  }
  OtlpMessage& add(protozero::pbf_tag_type field, const OtlpMessage& message) {
    return add(field, message.bytes);
  }

  std::string bytes;

 private:
  protozero::pbf_writer writer() { return protozero::pbf_writer{bytes}; }
};

OtlpMessage otlp_string_value(const std::string& text) {
  return OtlpMessage{}.add(otlp::kStringValue, text);
}

// A value of `profile.frame.type`, or nothing.
std::string otlp_frame_type(const Frame& frame) {
  switch (frame.kind) {
    case FrameKind::kNative:
    case FrameKind::kJvm:
      return "native";
    case FrameKind::kKernel:
      return "kernel";
    case FrameKind::kInterpreted:
    case FrameKind::kC1:
    case FrameKind::kInlined:
      return "jvm";
    case FrameKind::kC2:
      return frame.signature.empty() ? "" : "jvm";  // Another JIT's code has no descriptor.
    case FrameKind::kPython:
      return "cpython";
    case FrameKind::kLabel:
      break;
  }
  return "";
}

class OtlpDictionary {
 public:
  OtlpDictionary(const Profile& profile, View view)
      : profile_(profile), view_(std::move(view)), by_frame_(profile.frames.size()) {
    view_.lines = false;  // They have a field of their own.
    // Entry 0 of each table is the zero value.
    for (auto* table : {&mappings_, &locations_, &functions_, &strings_, &attributes_, &stacks_}) {
      (*table)("");
    }
  }

  std::uint32_t text(std::string_view string) { return strings_(printable(string)); }

  std::uint32_t stack(const Sample& sample) {
    std::vector<std::uint64_t> leaf_first;
    for (const FrameId frame : profile_.frames_of(sample.stack)) {
      std::uint32_t& known = by_frame_[raw(frame)];
      if (known == 0) known = location(profile_.frames[frame]);
      leaf_first.push_back(known);
    }
    if (sample.cut != 0) {
      leaf_first.push_back(location(
          {.name = cut_label(profile_.cut_reasons[sample.cut]), .kind = FrameKind::kLabel}));
    }
    return stacks_(OtlpMessage{}.packed(otlp::kStackLocations, leaf_first).bytes);
  }

  [[nodiscard]] OtlpMessage encode() const {
    OtlpMessage dictionary;
    const auto add_table = [&](protozero::pbf_tag_type field, const Numbering<std::string>& table) {
      for (const std::string& entry : table.values()) dictionary.add(field, entry);
    };
    add_table(otlp::kMappings, mappings_);
    add_table(otlp::kLocations, locations_);
    add_table(otlp::kFunctions, functions_);
    dictionary.add(otlp::kLinks, OtlpMessage{}
                                     .add(otlp::kTraceId, std::string(16, '\0'))
                                     .add(otlp::kSpanId, std::string(8, '\0')));
    add_table(otlp::kStrings, strings_);
    add_table(otlp::kAttributes, attributes_);
    add_table(otlp::kStacks, stacks_);
    return dictionary;
  }

 private:
  std::uint32_t location(const Frame& frame) {
    OtlpMessage mapping, function, line, location;
    mapping.number(otlp::kMappingFile, text(frame.module));
    function.number(otlp::kName, text(display_name(frame, view_)));
    function.number(otlp::kFile, text(frame.file));
    line.number(otlp::kFunction, functions_(function.bytes)).number(otlp::kLineNumber, frame.line);
    location.number(otlp::kMapping, mappings_(mapping.bytes)).add(otlp::kLine, line);
    if (const std::string type = otlp_frame_type(frame); !type.empty()) {
      OtlpMessage attribute;
      attribute.number(otlp::kKey, text("profile.frame.type"));
      attribute.add(otlp::kValue, otlp_string_value(type));
      location.packed(otlp::kLocationAttributes, {attributes_(attribute.bytes)});
    }
    return locations_(location.bytes);
  }

  const Profile& profile_;
  View view_;
  Numbering<std::string> mappings_, locations_, functions_, strings_, attributes_, stacks_;
  std::vector<std::uint32_t> by_frame_;  // Locations by FrameId; 0 until it is used.
};

OtlpMessage otlp_resource(const Labels& labels) {
  OtlpMessage resource;
  for (const auto& [key, value] : rename_labels(labels, {{"host", "host.name"},
                                                         {"service", "service.name"},
                                                         {"container", "container.name"},
                                                         {"pod", "k8s.pod.name"},
                                                         {"namespace", "k8s.namespace.name"}})) {
    resource.add(otlp::kResourceAttribute,
                 OtlpMessage{}.add(otlp::kKey, key).add(otlp::kValue, otlp_string_value(value)));
  }
  return resource;
}

// From the content, so that a receiver can tell a request that was sent twice.
std::string otlp_profile_id(const std::string& content) {
  const std::hash<std::string> hash;
  const std::array<std::uint64_t, 2> halves{hash(content), hash('+' + content)};
  return {reinterpret_cast<const char*>(halves.data()), sizeof(halves)};
}

OtlpMessage otlp_profile(const ServiceSeries& series, Nanos start, OtlpDictionary& dictionary) {
  std::map<std::uint32_t, std::uint64_t> by_stack;  // Frames that are named alike have merged.
  for (const Sample& total : series.totals) by_stack[dictionary.stack(total)] += total.weight;
  const auto value_type = [&](std::string_view type, std::string_view unit) {
    OtlpMessage pair;
    pair.number(otlp::kType, dictionary.text(type));
    return pair.number(otlp::kUnit, dictionary.text(unit));
  };
  const OtlpMessage type = value_type(series.type, series.unit);
  // Receivers know CPU time as a count of periods. Where frequencies mix, it is one that fits all.
  const bool counts_periods = series.quantity == Quantity::kCpuTime && series.unit != "count";
  std::uint64_t period = series.period;
  if (counts_periods) {
    for (const auto& [stack, value] : by_stack) period = std::gcd(period, value);
    for (auto& [stack, value] : by_stack) value /= period;
  }
  OtlpMessage message;
  message.add(otlp::kSampleType, counts_periods ? value_type("samples", "count") : type);
  for (const auto& [stack, value] : by_stack) {
    message.add(otlp::kSample,
                OtlpMessage{}.number(otlp::kStack, stack).packed(otlp::kValues, {value}));
  }
  message.fixed(otlp::kTime, start + series.from).number(otlp::kDuration, series.duration);
  message.add(otlp::kPeriodType, type).number(otlp::kPeriod, period);
  // The parts of a split series can be equal but for their dictionaries.
  const std::string part = std::to_string(raw(series.totals.front().stack));
  return message.add(otlp::kProfileId,
                     otlp_profile_id(otlp_resource(series.labels).bytes + part + message.bytes));
}

}  // namespace

std::string encode_otlp(const Profile& profile, const View& view,
                        std::span<const ServiceSeries> series) {
  OtlpMessage scope;
  scope.add(otlp::kScopeName, "jvmbpf").add(otlp::kScopeVersion, profile.info.jvmbpf_version);
  OtlpDictionary dictionary{profile, view};
  std::map<Labels, OtlpMessage> scopes;
  for (const ServiceSeries& each : series) {
    OtlpMessage& profiles = scopes[each.labels];
    if (profiles.bytes.empty()) profiles.add(otlp::kScope, scope);
    profiles.add(otlp::kProfile, otlp_profile(each, profile.info.start_unix_time, dictionary));
  }
  OtlpMessage request;
  for (const auto& [labels, profiles] : scopes) {
    request.add(otlp::kResourceProfiles, OtlpMessage{}
                                             .add(otlp::kResource, otlp_resource(labels))
                                             .add(otlp::kScopeProfiles, profiles));
  }
  request.add(otlp::kDictionary, dictionary.encode());
  return std::move(request.bytes);
}

Result<void> write_otlp(const Selection& selection, Output& out) {
  out.write(encode_otlp(selection.profile, selection.view,
                        split_by_service(selection, InstanceIds::kWith)));
  return {};
}

}  // namespace jvmbpf
