#include "userspace/profile/input.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/fd.h"
#include "userspace/profile/folded_reader.h"
#include "userspace/profile/recording_reader.h"
#include "userspace/profile/time_range.h"

namespace jvmbpf {
namespace {

struct InputName {
  std::string path;
  std::string from;
  std::string to;
};

// A file whose own name looks like a range wins.
InputName split_input(const std::string& input) {
  const std::size_t at = input.rfind('@');
  const std::size_t dots = input.find("..", at);
  if (dots == std::string::npos || ::access(input.c_str(), F_OK) == 0) return {input};
  return {input.substr(0, at), input.substr(at + 1, dots - at - 1), input.substr(dots + 2)};
}

Result<void> read_input(std::FILE* file, const std::string& path, Profile& profile) {
  std::string buffer(std::size_t{1} << 18, '\0');
  const auto next_block = [&] {
    return std::string_view{buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file)};
  };
  std::string_view block = next_block();
  const auto read_with = [&](auto&& reader) -> Result<void> {
    for (; !block.empty(); block = next_block()) TRY(reader.feed(block));
    if (std::ferror(file) != 0) return Error::from_errno("reading failed");
    return reader.finish(path);
  };
  return is_recording(block) ? read_with(RecordingReader{profile})
                             : read_with(FoldedReader{profile});
}

// Trims the input that was read last, whose entries follow those that are counted.
Result<void> trim_last_input(Profile& profile, const InputName& name, std::ptrdiff_t samples,
                             std::ptrdiff_t gauges, std::ptrdiff_t spans, bool has_times) {
  const TimeRange whole = has_times ? profile.recorded.back() : TimeRange{};
  TRY_VALUE(range, parse_time_range(name.from, name.to, profile.info.start_unix_time + whole.from,
                                    whole.to - whole.from));
  const TimeRange kept{whole.from + range.from, whole.from + range.to};
  const auto outside = [&](Nanos time) {
    return time < kept.from || (time >= kept.to && kept.to < whole.to);
  };
  const auto trim = [](auto& items, std::ptrdiff_t first, const auto& unwanted) {
    items.erase(std::remove_if(items.begin() + first, items.end(), unwanted), items.end());
  };
  trim(profile.samples, samples, [&](const Sample& sample) { return outside(sample.time); });
  trim(profile.gauges, gauges, [&](const Gauge& gauge) { return outside(gauge.time - 1); });
  trim(profile.spans, spans, [&](const Span& span) { return outside(span.start); });
  profile.recorded.back() = kept;
  return {};
}

}  // namespace

Result<Profile> load_profile(const std::vector<std::string>& inputs) {
  Profile profile;
  for (const std::string& input : inputs) {
    const InputName name = split_input(input);
    const std::unique_ptr<std::FILE, DeleteWith<std::fclose>> file{
        name.path == "-" ? ::fdopen(::dup(STDIN_FILENO), "r")
                         : std::fopen(name.path.c_str(), "re")};
    if (!file) {
      return Error::from_errno("cannot open", name.path)
          .with_hint("name a readable recording, or make one with `jvmbpf record`");
    }
    const auto samples = std::ssize(profile.samples);
    const auto gauges = std::ssize(profile.gauges);
    const auto spans = std::ssize(profile.spans);
    const std::size_t recordings = profile.recorded.size();
    if (const auto read = read_input(file.get(), name.path, profile); !read) {
      return read.error().with_context("cannot read " + name.path);
    }
    if (name.from.empty() && name.to.empty()) continue;
    TRY(trim_last_input(profile, name, samples, gauges, spans,
                        profile.recorded.size() > recordings));
  }
  return profile;
}

}  // namespace jvmbpf
