#include "userspace/formats/history_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <tuple>

#include "base/file.h"
#include "base/units.h"
#include "userspace/formats/history.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/profile/file_series.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/time_range.h"
#include "userspace/query/trim.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kLargestHistoryFile = std::uint64_t{512} << 20;
// Files end a little after the minute, and their names are rounded.
constexpr Nanos kEdgeSlack = 250 * kMillisecond;

// True if the recording is whole.
Result<bool> add_recording(std::string_view bytes, const std::string& path, Profile& profile,
                           std::size_t memory_limit,
                           RecordingReader::Spans spans = RecordingReader::Spans::kKeep) {
  const std::size_t warnings = profile.warnings.size();
  RecordingReader reader{profile, memory_limit, spans};
  TRY(reader.feed(bytes));
  TRY(reader.finish(path));
  return profile.warnings.size() == warnings;
}

Result<std::string> read_history_file(const std::string& path) {
  TRY_VALUE(file, open_regular(path));
  return read_all(file, kLargestHistoryFile);
}

struct Listed {
  std::string path;
  TimeRange time;                           // Unix times.
  std::optional<std::string> unfinished{};  // Its bytes, read once since it grows and is renamed.
};

Result<std::vector<Listed>> list_with_lengths(const std::string& directory) {
  TRY_VALUE(files, list_history(directory));
  std::vector<Listed> listed;
  for (const HistoryFile& file : files) {
    Listed& entry = listed.emplace_back(
        directory + "/" + file.name, TimeRange{file.start, file.start + file.length.value_or(0)});
    if (file.length) continue;
    TRY_VALUE(bytes, read_history_file(entry.path));
    Profile alone;
    if (add_recording(bytes, entry.path, alone, kMemoryForOneWatchFile,
                      RecordingReader::Spans::kSkip) &&
        alone.duration > 0) {
      entry.time.to += alone.duration;
      entry.unfinished = std::move(bytes);
    } else {
      listed.pop_back();
    }
  }
  if (!listed.empty()) return listed;
  return Error{directory + " holds no recordings of `jvmbpf watch`"}.with_hint(
      "name the directory that was given to --dir, or a file");
}

// Adds a directory's files to a Profile, oldest first, and cuts each to the wanted time at once.
class HistoryReader {
 public:
  // The ranges are of Unix times.
  HistoryReader(TimeRange wanted, TimeRange whole, std::size_t memory_limit, Profile& profile)
      : wanted_(wanted), whole_(whole), memory_limit_(memory_limit), profile_(profile) {}

  Result<void> add(const Listed& file, bool is_the_only_one) {
    const ProfileMark mark = ProfileMark::of(profile_);
    const std::size_t processes = profile_.processes.size();
    const auto totals = std::tuple{profile_.lost, profile_.cost, profile_.notes.size()};
    const auto bytes = file.unfinished ? *file.unfinished : read_history_file(file.path);
    const auto is_whole =
        bytes ? add_recording(*bytes, file.path, profile_, memory_left_of(memory_limit_))
              : bytes.error();
    if (is_whole && file.unfinished && !*is_whole) {
      profile_.warnings.pop_back();  // That it is still being written.
    }
    // These have no times, so a file that barely reaches into the range gives none.
    const bool is_inside = file.time.from >= wanted_.from && file.time.to <= wanted_.to;
    if (!is_inside && !is_the_only_one && overlap(file.time, wanted_) < kEdgeSlack) {
      std::size_t notes = 0;
      std::tie(profile_.lost, profile_.cost, notes) = totals;
      profile_.notes.resize(notes);
    }
    trim(mark);
    // A file's list of what is outstanding replaces the earlier ones if it is nearer to the end.
    const auto first = static_cast<std::size_t>(mark.samples);
    listed_at_ = keep_one_outstanding_list(
                     {{first_outstanding_, first, 0, processes, listed_at_, true},
                      {first, profile_.samples.size(), processes, profile_.processes.size(),
                       file.time.to, is_whole && *is_whole}},
                     wanted_.to, profile_)
                     .value_or(0);
    put_outstanding_last();
    if (!is_whole) return is_whole.error().with_context("cannot read " + file.path);
    return {};
  }

  void compact_with(const Compaction& compaction) {
    join_files(profile_);
    compact(profile_, compaction);
    first_outstanding_ = 0;
  }

  // Half of the limit, since a vector that grows needs as much again.
  [[nodiscard]] Result<void> check_memory(const Listed& latest) const {
    if (memory_left_of(memory_limit_ / 2) > 0) return {};
    return Error{fmt::format("the files up to {} need more than {} of memory",
                             format_local_time(latest.time.to), format_size(memory_limit_))}
        .with_hint("choose a shorter range, such as --from -10m");
  }

  void warn_of_snapshots() {
    if (std::ranges::none_of(profile_.events, is_outstanding)) return;
    if (std::abs(listed_at_ - wanted_.to) <= kEdgeSlack) return;
    profile_.warnings.push_back("leaks, live and rss are listed at the end of each file, and " +
                                (listed_at_ != 0
                                     ? "those shown are of " + format_local_time(listed_at_)
                                     : "none has ended yet"));
  }

  // On the profile's time line.
  [[nodiscard]] TimeRange kept() const { return from_start(wanted_); }

 private:
  [[nodiscard]] TimeRange from_start(TimeRange range) const {
    const Nanos origin = profile_.info.start_unix_time;
    return {range.from - origin, range.to - origin};
  }

  // What is outstanding stays, whenever it was allocated.
  void trim(const ProfileMark& mark) {
    const TimeRange range = kept();
    for (Sample& sample : std::span{profile_.samples}.subspan(mark.samples)) {
      if (is_outstanding(profile_.events[raw(sample.event)])) {
        sample.time = std::clamp(sample.time, range.from, range.to - 1);
      }
    }
    trim_since(mark, range, from_start(whole_), profile_);
  }

  // So that the next file's list replaces them without a pass over all the other samples.
  void put_outstanding_last() {
    const auto outstanding = std::ranges::stable_partition(
        std::span{profile_.samples}.subspan(first_outstanding_),
        [&](const Sample& sample) { return !is_outstanding(profile_.events[raw(sample.event)]); });
    first_outstanding_ = profile_.samples.size() - outstanding.size();
  }

  TimeRange wanted_, whole_;
  std::size_t memory_limit_;
  Profile& profile_;
  std::size_t first_outstanding_ = 0;
  Nanos listed_at_ = 0;  // The end of the file whose list is kept, or 0.
};

// One bad file among hundreds must not hide the others.
Result<void> add_files(const std::vector<Listed>& files, bool only_one_is_wanted,
                       const std::optional<Compaction>& compaction, HistoryReader& reader,
                       Profile& profile) {
  std::optional<Error> failure;
  std::size_t compacted_memory = 0;
  for (const Listed& file : files) {
    if (const auto added = reader.add(file, only_one_is_wanted && &file == &files.front());
        !added) {
      failure = added.error();
      profile.warnings.push_back(failure->message());
    }
    // Each time that it has doubled, so that the work stays in proportion to what is read.
    if (compaction && memory_of(profile) > std::max(2 * compacted_memory,
                                                    compaction->most_samples * sizeof(Sample))) {
      reader.compact_with(*compaction);
      compacted_memory = memory_of(profile);
    }
    TRY(reader.check_memory(file));
  }
  if (failure && profile.recorded.empty()) return *failure;
  if (compaction && profile.time_resolution > 0) {
    reader.compact_with(*compaction);
    profile.warnings.push_back(
        fmt::format("the range is long, so times are kept to {} and only the longest spans are "
                    "listed; totals are exact",
                    format_duration(profile.time_resolution)));
  }
  return {};
}

}  // namespace

Result<void> read_history(const std::string& directory, const std::string& from,
                          const std::string& to, const std::optional<Compaction>& compaction,
                          std::size_t memory_limit, Profile& profile) {
  auto listing = list_with_lengths(directory);
  // The file that was being written has just been renamed.
  if (!listing && listing.error().code() == ENOENT) listing = list_with_lengths(directory);
  TRY_VALUE(all, std::move(listing));
  TimeRange whole = all.front().time;
  for (const Listed& file : all) whole.to = std::max(whole.to, file.time.to);
  TRY_VALUE(range, parse_time_range(from, to, whole.from, whole.to - whole.from));
  const TimeRange wanted{whole.from + range.from, whole.from + range.to};

  // A pause or a call is in the file in which it ended, so the one after the range is read too.
  std::vector<Listed> files;
  Nanos read_until = wanted.to;
  for (Listed& file : all) {
    if (file.time.from >= read_until + kEdgeSlack || file.time.to + kEdgeSlack <= wanted.from ||
        file.time.from >= file.time.to) {
      continue;
    }
    if (file.time.from < wanted.to) read_until = std::max(read_until, file.time.to);
    files.push_back(std::move(file));
  }
  const auto wanted_files =
      std::ranges::count_if(files, [&](const Listed& file) { return file.time.from < wanted.to; });
  if (wanted_files == 0 || wanted.from >= wanted.to) {
    return Error{"nothing was recorded in that time range"}.with_hint(
        fmt::format("{} has files from {} to {}", directory, format_local_time(whole.from),
                    format_local_time(whole.to)));
  }
  profile.origin = Origin::kWatchDirectory;
  profile.watch_directory = directory;
  const bool is_first_input = profile.recorded.empty() && profile.samples.empty();
  const Nanos earlier_end = profile.info.start_unix_time + profile.duration;
  HistoryReader reader{wanted, whole, memory_limit, profile};
  TRY(add_files(files, wanted_files == 1, compaction, reader, profile));
  reader.warn_of_snapshots();
  const TimeRange kept = reader.kept();
  profile.duration = std::max({std::min(profile.duration, kept.to), kept.from, Nanos{0},
                               earlier_end - profile.info.start_unix_time});
  if (is_first_input && kept.from > 0) move_start_back(profile, wanted.from);
  return {};
}

Result<Nanos> read_length(const std::string& path) {
  TRY_VALUE(bytes, read_history_file(path));
  Profile profile;
  TRY(add_recording(bytes, path, profile, kMemoryForOneWatchFile, RecordingReader::Spans::kSkip));
  return profile.duration;
}

}  // namespace jvmbpf
