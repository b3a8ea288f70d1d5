#include "userspace/formats/input.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/formats/folded_reader.h"
#include "userspace/formats/history_reader.h"
#include "userspace/formats/import/import.h"
#include "userspace/formats/input_file.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/profile/file_series.h"
#include "userspace/query/time_range.h"
#include "userspace/query/trim.h"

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

Result<void> read_folded_file(InputFile& file, const std::string& path, FoldedReader& folded,
                              std::size_t memory_limit) {
  TRY(check_needs_no_conversion(file.head()));
  for (std::string_view block = file.next_block(); !block.empty(); block = file.next_block()) {
    TRY(folded.feed(block));
    if (folded.memory() > memory_limit) {
      return Error{"it needs more than " + format_size(memory_limit) + " of memory"}.with_hint(
          "read it on a machine with more, or check where it came from");
    }
  }
  if (file.is_broken()) folded.drop_unended_line();
  return folded.finish(path);
}

// Gives the input's place on the profile's time line. Folded stacks have none.
Result<TimeRange> read_by_content(InputFile& file, const std::string& path, FoldedReader& folded,
                                  std::size_t memory_limit, Profile& profile) {
  if (is_recording(file.head())) {
    RecordingReader reader{profile, memory_limit};
    for (std::string_view block = file.next_block(); !block.empty(); block = file.next_block())
      TRY(reader.feed(block));
    TRY(reader.finish(path));
    return reader.extent();
  }
  if (const auto format = import_format_of(file.head())) {
    const auto read_block = [&]() -> Result<std::string_view> {
      TRY(file.status());
      return file.next_block();
    };
    return import_file(*format, read_block, path, memory_limit, profile);
  }
  TRY(read_folded_file(file, path, folded, memory_limit));
  return TimeRange{};
}

Result<TimeRange> read_input(InputFile& file, const std::string& path, FoldedReader& folded,
                             std::size_t memory_limit, Profile& profile) {
  const std::size_t warnings = profile.warnings.size();
  auto read = read_by_content(file, path, folded, memory_left_of(memory_limit), profile);
  TRY(file.status());
  if (!file.is_broken()) return read;
  if (!read) return read.error().with_context("its gzip stream is cut short or damaged");
  const auto says_so = [](const std::string& each) {
    return each.find("cut short") != std::string::npos;
  };
  if (std::ranges::none_of(std::span{profile.warnings}.subspan(warnings), says_so)) {
    profile.warnings.push_back(
        to_valid_utf8(path) +
        " has a gzip stream that is cut short or damaged; showing what came before that");
  }
  return read;
}

Result<void> explain_refusal(const Result<void>& read) {
  if (read || !read.error().is_denied()) return read;
  return read.error().with_hint("run it with sudo, or have the owner give you access");
}

Result<void> add_file(const InputName& name, FoldedReader& folded, std::size_t memory_limit,
                      Profile& profile) {
  auto file = InputFile::open(name.path);
  if (!file)
    return file.error().with_hint("name a readable recording, or make one with `jvmbpf record`");
  const ProfileMark mark = ProfileMark::of(profile);
  const auto lacks_times = [&] { return profile.imported && !profile.imported->has_times; };
  const bool others_lack_times = lacks_times();
  const auto read = read_input(*file, name.path, folded, memory_limit, profile);
  if (!read) return read.error().with_context("cannot read " + name.path);
  if (name.from.empty() && name.to.empty()) return {};
  if (others_lack_times)
    return usage_error("an input before " + name.path + " doesn't say when each sample was taken")
        .with_hint("name those with a time range first");
  if (lacks_times())
    return usage_error(name.path +
                       " doesn't say when each sample was taken, so it takes no time range");
  const TimeRange whole = *read;
  TRY_VALUE(range, parse_time_range(name.from, name.to, profile.info.start_unix_time + whole.from,
                                    whole.to - whole.from));
  const TimeRange kept{whole.from + range.from, whole.from + range.to};
  trim_since(mark, kept, whole, profile);
  return {};
}

}  // namespace

bool is_history(const std::string& path) {
  std::error_code absent;
  return path != "-" && std::filesystem::is_directory(path, absent);
}

Result<Profile> load_profile(const std::vector<std::string>& inputs,
                             const std::optional<Compaction>& compaction,
                             std::size_t memory_limit) {
  Profile profile;
  FoldedReader folded{profile};
  std::vector<SeriesFile> series;  // The files of a `watch` that are named one by one.
  std::vector<InputName> directories;
  for (const std::string& input : inputs) {
    InputName name = split_input(input);
    if (is_history(name.path)) {
      directories.push_back(std::move(name));
      continue;
    }
    const std::size_t samples = profile.samples.size();
    const std::size_t processes = profile.processes.size();
    const std::size_t warnings = profile.warnings.size();
    TRY(explain_refusal(add_file(name, folded, memory_limit, profile)));
    if (profile.imported && profile.duration > recording::kMaxTime) {
      return Error{"cannot put " + name.path + " on one time line with the inputs before it"}
          .with_hint(
              "`perf script` and some pprof files have no date: compare them with `jvmbpf diff`");
    }
    if (profile.processes.size() == processes || profile.processes.back().key == 0) continue;
    series.push_back({samples, profile.samples.size(), processes, profile.processes.size(),
                      profile.info.start_unix_time + profile.recorded.back().to,
                      profile.warnings.size() == warnings});
  }
  folded.add_samples();
  const bool is_series = series.size() > 1 || !directories.empty();
  keep_one_outstanding_list(std::move(series), profile.info.start_unix_time + profile.duration,
                            profile);
  for (const InputName& name : directories) {
    TRY(explain_refusal(
        read_history(name.path, name.from, name.to, compaction, memory_limit, profile)));
  }
  if (is_series) join_files(profile);
  return profile;
}

}  // namespace jvmbpf
