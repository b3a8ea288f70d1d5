#include "userspace/formats/pprof.h"

#include <protozero/pbf_writer.hpp>
#include <tuple>

#include "base/text.h"
#include "userspace/formats/gzip.h"
#include "userspace/formats/import/pprof_fields.h"
#include "userspace/formats/output.h"
#include "userspace/profile/numbering.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/group.h"
#include "userspace/query/selection.h"

namespace jvmbpf {
namespace {

class PprofEncoder {
 public:
  PprofEncoder(const Profile& profile, View view)
      : profile_(profile), view_(std::move(view)), locations_(profile.frames.size()) {
    view_.lines = false;  // They have a field of their own.
    text("");
  }

  std::string encode(const Selection& selection) && {
    const Event& event = selection.event();
    keeps_kinds_ = !view_.annotate;
    const std::string unit = selection.unit == "ns" ? "nanoseconds" : selection.unit;
    // Readers show the last type unless they are told otherwise.
    add_type(pprof::kSampleType, event.name == "samples" ? "events" : "samples", "count");
    add_type(pprof::kSampleType, event.name, unit);
    add_type(pprof::kPeriodType, event.name, unit);
    out_.add_uint64(pprof::kPeriod, selection.view.count ? 1 : event.period);
    out_.add_int64(pprof::kTime, profile_.info.start_unix_time + selection.from);
    out_.add_int64(pprof::kDuration, selection.duration);

    const auto alike = [](const Sample& sample) {
      return std::tuple{sample.stack, sample.thread, sample.cut, sample.state, sample.labels};
    };
    for (const auto& group : group_by(selection, alike))
      add_sample(*group.first, group.samples, group.value);
    return finish();
  }

  std::string encode(const ServiceSeries& series, const PprofType& sample_type,
                     const PprofType& period_type, std::size_t max_depth) && {
    add_type(pprof::kSampleType, sample_type.name, sample_type.unit);
    add_type(pprof::kPeriodType, period_type.name, period_type.unit);
    out_.add_uint64(pprof::kPeriod, period_type.unit == series.unit ? series.period : 1);
    out_.add_int64(pprof::kTime, profile_.info.start_unix_time + series.from);
    out_.add_int64(pprof::kDuration, series.duration);
    for (const Sample& total : series.totals) {
      std::vector<std::uint32_t> stack = locations_of(total);
      if (stack.size() > max_depth) {
        stack.resize(max_depth);
        stack.back() = cut_location("too deep");
      }
      protozero::pbf_writer message{out_, pprof::kSample};
      message.add_packed_uint32(pprof::kLocationIds, stack.begin(), stack.end());
      message.add_packed_uint64(pprof::kValues, &total.weight, &total.weight + 1);
    }
    return finish();
  }

 private:
  std::string finish() {
    for (const std::string& string : strings_.values()) out_.add_string(pprof::kString, string);
    return std::move(bytes_);
  }

  std::uint32_t text(std::string_view string) { return strings_(printable(string)); }

  void add_type(protozero::pbf_tag_type field, std::string_view type, std::string_view unit) {
    protozero::pbf_writer message{out_, field};
    message.add_uint32(pprof::kType, text(type));
    message.add_uint32(pprof::kUnit, text(unit));
  }

  std::vector<std::uint32_t> locations_of(const Sample& sample) {
    std::vector<std::uint32_t> stack;
    for (const FrameId frame : profile_.frames_of(sample.stack)) {
      std::uint32_t& location = locations_[raw(frame)];
      if (location == 0) location = add_location(profile_.frames[frame]);
      stack.push_back(location);
    }
    if (sample.cut != 0) stack.push_back(cut_location(profile_.cut_reasons[sample.cut]));
    return stack;
  }

  std::uint32_t cut_location(std::string_view reason) {
    std::uint32_t& known = cut_locations_[reason];
    if (known == 0) known = add_location({.name = cut_label(reason), .kind = FrameKind::kLabel});
    return known;
  }

  void add_sample(const Sample& sample, std::uint64_t samples, std::uint64_t total) {
    const std::vector<std::uint32_t> stack = locations_of(sample);
    protozero::pbf_writer message{out_, pprof::kSample};
    message.add_packed_uint32(pprof::kLocationIds, stack.begin(), stack.end());
    const std::initializer_list<std::uint64_t> values{samples, total};
    message.add_packed_uint64(pprof::kValues, values.begin(), values.end());
    const auto add_label = [&](std::string_view key, std::string_view value) {
      if (value.empty()) return;
      protozero::pbf_writer label{message, pprof::kLabel};
      label.add_uint32(pprof::kKey, text(key));
      label.add_uint32(pprof::kText, text(value));
    };
    for (const GroupKey& key : named_group_keys()) {
      // The CPU would keep samples from merging.
      if (key != GroupKey::kCpu && key != GroupKey::kPool && !key.is_label()) {
        add_label(key.name(), key_value(profile_, sample, key));
      }
    }
    for (const auto& [key, value] : profile_.labels[raw(sample.labels)]) add_label(key, value);
  }

  std::uint32_t add_location(const Frame& frame) {
    const std::uint32_t mapping = mapping_of(frame);
    const std::uint32_t function = function_of(frame);
    protozero::pbf_writer message{out_, pprof::kLocation};
    message.add_uint32(pprof::kId, ++last_location_);
    message.add_uint32(pprof::kMappingId, mapping);
    protozero::pbf_writer line{message, pprof::kLine};
    line.add_uint32(pprof::kFunctionId, function);
    line.add_uint32(pprof::kLineNumber, frame.line);
    return last_location_;
  }

  std::uint32_t mapping_of(const Frame& frame) {
    const std::uint32_t known = mappings_.size();
    const std::uint32_t id = mappings_(frame.module) + 1;
    if (id <= known) return id;
    protozero::pbf_writer message{out_, pprof::kMapping};
    message.add_uint32(pprof::kId, id);
    message.add_uint32(pprof::kMappingFile, text(frame.module));
    // Without these, pprof would name the frames again from the files of its own machine.
    for (const auto flag : {pprof::kHasFunctions, pprof::kHasFiles, pprof::kHasLines}) {
      message.add_bool(flag, true);
    }
    return id;
  }

  std::uint32_t function_of(const Frame& frame) {
    const std::uint32_t name = text(display_name(frame, view_));
    const std::uint32_t file = text(frame.file);
    const std::string suffix{keeps_kinds_ ? kind_suffix(frame.kind) : ""};
    const std::uint32_t system_name =
        suffix.empty() ? 0 : text(display_name(frame, view_) + suffix);
    const std::uint32_t known = functions_.size();
    const std::uint32_t id = functions_({name, system_name, file}) + 1;
    if (id <= known) return id;
    protozero::pbf_writer message{out_, pprof::kFunction};
    message.add_uint32(pprof::kId, id);
    message.add_uint32(pprof::kName, name);
    if (system_name != 0) message.add_uint32(pprof::kSystemName, system_name);
    message.add_uint32(pprof::kFile, file);
    return id;
  }

  const Profile& profile_;
  View view_;
  bool keeps_kinds_ = false;  // In the system names, for when we read the file.
  std::string bytes_;
  protozero::pbf_writer out_{bytes_};
  Numbering<std::string> strings_;
  Numbering<std::string_view> mappings_;
  Numbering<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>> functions_;
  std::vector<std::uint32_t> locations_;  // By FrameId; 0 until it is written.
  absl::flat_hash_map<std::string_view, std::uint32_t> cut_locations_;
  std::uint32_t last_location_ = 0;
};

}  // namespace

std::string encode_pprof(const Profile& profile, const ServiceSeries& series,
                         const PprofType& sample_type, const PprofType& period_type,
                         std::size_t max_depth) {
  return PprofEncoder(profile, {}).encode(series, sample_type, period_type, max_depth);
}

Result<void> write_pprof(const Selection& selection, Output& out) {
  TRY_VALUE(packed, gzip(PprofEncoder(selection.profile, selection.view).encode(selection)));
  out.write(packed);
  return {};
}

}  // namespace jvmbpf
