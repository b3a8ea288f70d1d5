#include "userspace/profile/history_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/file.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/profile/history.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/recording_reader.h"
#include "userspace/profile/time_range.h"
#include "userspace/profile/trim.h"

namespace jvmbpf {
namespace {

// In memory a recording takes 10 to 20 times its size.
constexpr std::uint64_t kMaxHistoryBytes = std::uint64_t{48} << 20;
// Files end a little after the minute, and their names are rounded.
constexpr Nanos kEdgeSlack = 250 * kMillisecond;

// True if the recording is whole.
Result<bool> add_recording(std::string_view bytes, const std::string& path, Profile& profile) {
  const std::size_t warnings = profile.warnings.size();
  RecordingReader reader{profile};
  TRY(reader.feed(bytes));
  TRY(reader.finish(path));
  return profile.warnings.size() == warnings;
}

Result<std::string> read_history_file(const std::string& path) {
  TRY_VALUE(file, open_regular(path));
  return read_all(file, kMaxHistoryBytes);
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
    if (add_recording(bytes, entry.path, alone) && alone.duration > 0) {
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

Result<void> check_size(const std::vector<Listed>& files) {
  std::uint64_t bytes = 0;
  for (const Listed& file : files) {
    struct stat status {};
    if (::stat(file.path.c_str(), &status) == 0)
      bytes += static_cast<std::uint64_t>(status.st_size);
  }
  if (bytes <= kMaxHistoryBytes) return {};
  return Error{fmt::format("the {} files from {} to {} hold {}, which is too much to read at once",
                           files.size(), format_local_time(files.front().time.from),
                           format_local_time(files.back().time.to), format_size(bytes))}
      .with_hint("choose a shorter range, such as --from -10m");
}

// One bad file among hundreds must not hide the others.
Result<std::vector<SeriesFile>> add_files(const std::vector<Listed>& files, TimeRange wanted,
                                          Profile& profile) {
  std::vector<SeriesFile> added;
  std::optional<Error> failure;
  for (const Listed& file : files) {
    const std::size_t samples = profile.samples.size();
    const std::size_t processes = profile.processes.size();
    const auto totals = std::tuple{profile.lost, profile.cost, profile.notes.size()};
    const auto bytes = file.unfinished ? *file.unfinished : read_history_file(file.path);
    const auto whole = bytes ? add_recording(*bytes, file.path, profile) : bytes.error();
    if (!whole) {
      failure = whole.error().with_context("cannot read " + file.path);
      profile.warnings.push_back(failure->message());
    } else if (file.unfinished && !*whole) {
      profile.warnings.pop_back();  // That it is still being written.
    }
    // These have no times, so a file that barely reaches into the range gives none.
    const bool is_inside = file.time.from >= wanted.from && file.time.to <= wanted.to;
    if (!is_inside && files.size() > 1 &&
        std::min(file.time.to, wanted.to) - std::max(file.time.from, wanted.from) < kEdgeSlack) {
      std::size_t notes = 0;
      std::tie(profile.lost, profile.cost, notes) = totals;
      profile.notes.resize(notes);
    }
    added.push_back({samples, profile.samples.size(), processes, profile.processes.size(),
                     file.time.to, whole && *whole});
  }
  if (failure && profile.recorded.empty()) return *failure;
  return added;
}

}  // namespace

Result<void> read_history(const std::string& directory, const std::string& from,
                          const std::string& to, Profile& profile) {
  auto listing = list_with_lengths(directory);
  // The file that was being written has just been renamed.
  if (!listing && listing.error().code() == ENOENT) listing = list_with_lengths(directory);
  TRY_VALUE(all, std::move(listing));
  TimeRange whole = all.front().time;
  for (const Listed& file : all) whole.to = std::max(whole.to, file.time.to);
  TRY_VALUE(range, parse_time_range(from, to, whole.from, whole.to - whole.from));
  const TimeRange wanted{whole.from + range.from, whole.from + range.to};

  std::vector<Listed> files;
  for (Listed& file : all) {
    if (file.time.from < wanted.to && file.time.to + kEdgeSlack > wanted.from &&
        file.time.from < file.time.to && wanted.from < wanted.to) {
      files.push_back(std::move(file));
    }
  }
  if (files.empty()) {
    return Error{"nothing was recorded in that time range"}.with_hint(
        fmt::format("{} has files from {} to {}", directory, format_local_time(whole.from),
                    format_local_time(whole.to)));
  }
  TRY(check_size(files));

  const ProfileMark mark = ProfileMark::of(profile);
  TRY_VALUE(series, add_files(files, wanted, profile));
  const bool has_outstanding = std::ranges::any_of(profile.events, is_outstanding);
  const auto listed_at = keep_one_outstanding_list(std::move(series), wanted.to, profile);
  if (has_outstanding && (!listed_at || std::abs(*listed_at - wanted.to) > kEdgeSlack)) {
    profile.warnings.push_back(
        "leaks and live are listed at the end of each file, and " +
        (listed_at ? "those shown are of " + format_local_time(*listed_at) : "none has ended yet"));
  }

  const Nanos origin = profile.info.start_unix_time;
  const TimeRange kept{wanted.from - origin, wanted.to - origin};
  const bool has_end = wanted.to < whole.to;
  if (has_outstanding) {
    for (auto sample = profile.samples.begin() + mark.samples; sample != profile.samples.end();
         ++sample) {
      if (is_outstanding(profile.events[raw(sample->event)])) {
        sample->time = std::clamp(sample->time, kept.from, kept.to - 1);
      }
    }
  }
  trim_since(mark, kept, has_end, profile);
  if (mark.recorded == 0 && mark.samples == 0) {
    profile.duration = std::max({std::min(profile.duration, kept.to), kept.from, Nanos{0}});
    if (kept.from > 0) move_start_back(profile, wanted.from);
  }
  return {};
}

Result<Nanos> read_length(const std::string& path) {
  TRY_VALUE(bytes, read_history_file(path));
  Profile profile;
  TRY(add_recording(bytes, path, profile));
  return profile.duration;
}

}  // namespace jvmbpf
