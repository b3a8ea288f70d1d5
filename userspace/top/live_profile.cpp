#include "userspace/top/live_profile.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <cerrno>

#include "base/output_file.h"
#include "base/units.h"
#include "userspace/formats/recording/rewrite.h"
#include "userspace/profile/file_series.h"
#include "userspace/query/reshape.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kMaxLiveSamples = 1'000'000;

// Leaves `reader` at the end of the last one.
Result<void> decode_segments(Segments::const_iterator first, const Segments::const_iterator& end,
                             Profile& profile, std::optional<RecordingReader>& reader) {
  std::vector<SeriesFile> files;
  for (; first != end; ++first) {
    const std::size_t samples = profile.samples.size();
    const std::size_t processes = profile.processes.size();
    TRY(reader.emplace(profile).feed(*first->bytes));
    files.push_back({samples, profile.samples.size(), processes, profile.processes.size(),
                     profile.info.start_unix_time + reader->extent().to, first->is_finished});
  }
  keep_one_outstanding_list(std::move(files), profile.info.start_unix_time + profile.duration,
                            profile);
  return {};
}

Result<std::string> write_under_new_name(const Profile& profile) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("jvmbpf-top-{}.data", number);
    auto file = OutputFile::claim(name);
    if (file ? ::access(name.c_str(), F_OK) == 0 : file.error().code() == EBUSY) continue;
    TRY(file);
    TRY(write_as_recording(profile, [&](std::string_view bytes) { return file->write(bytes); }));
    TRY(file->commit());
    return name;
  }
}

Result<std::string> join_and_save(const Segments& segments) {
  Profile profile;
  std::optional<RecordingReader> reader;
  TRY(decode_segments(segments.begin(), segments.end(), profile, reader));
  join_files(profile);
  TRY_VALUE(name, write_under_new_name(profile));
  const std::string part =
      segments.front().number > 0 ? "the last " + format_duration(profile.duration) + " in " : "";
  return fmt::format("Saved {0}{1}; for the flame graph: jvmbpf report {1} -o flame.html", part,
                     name);
}

}  // namespace

Result<void> LiveProfile::update(const Segments& segments, std::optional<Nanos> window) {
  if (segments.empty()) return {};
  auto first = segments.end();
  Nanos length = 0;
  for (std::uint64_t samples = 0; first != segments.begin() && samples < kMaxLiveSamples;) {
    --first;
    samples += first->samples;
    length += first->length;
    if (window && length >= *window) break;
  }
  const Segment& last = segments.back();
  if (reader_ && first->number == first_ && last.number == last_ && !last.is_finished) {
    // The reader counts on its stacks being the last.
    if (!profile_.reshaped.empty()) profile_.stacks.resize(profile_.reshaped.size());
    TRY(reader_->feed(std::string_view{*last.bytes}.substr(bytes_read_)));
  } else {
    reader_.reset();
    profile_ = {};
    TRY(decode_segments(first, segments.end(), profile_, reader_));
    ::malloc_trim(0);
  }
  first_ = first->number;
  last_ = last.number;
  bytes_read_ = last.bytes->size();
  profile_.gauges.clear();
  profile_.spans.clear();
  return reshape_stacks(profile_, view_);
}

Result<std::string> save_segments(const Segments& segments) {
  if (segments.empty()) return Error{"Nothing has been sampled yet"};
  auto saved = join_and_save(segments);
  ::malloc_trim(0);
  return saved;
}

}  // namespace jvmbpf
