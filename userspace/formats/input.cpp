#include "userspace/formats/input.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/fd.h"
#include "userspace/formats/folded_reader.h"
#include "userspace/formats/history_reader.h"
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

// Gives the input's place on the profile's time line. Folded stacks have none.
Result<TimeRange> read_input(std::FILE* file, const std::string& path, FoldedReader& folded,
                             std::size_t memory_limit, Profile& profile) {
  std::string buffer(std::size_t{1} << 18, '\0');
  const auto next_block = [&] {
    return std::string_view{buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file)};
  };
  std::string_view block = next_block();
  const auto read_with = [&](auto& reader) -> Result<void> {
    for (; !block.empty(); block = next_block()) TRY(reader.feed(block));
    if (std::ferror(file) != 0) return Error::from_errno("reading failed");
    return reader.finish(path);
  };
  if (!is_recording(block)) {
    TRY(read_with(folded));
    return TimeRange{};
  }
  RecordingReader reader{profile, memory_left_of(memory_limit)};
  TRY(read_with(reader));
  return reader.extent();
}

Result<void> explain_refusal(const Result<void>& read) {
  if (read || !read.error().is_denied()) return read;
  return read.error().with_hint("run it with sudo, or have the owner give you access");
}

Result<void> add_file(const InputName& name, FoldedReader& folded, std::size_t memory_limit,
                      Profile& profile) {
  const std::unique_ptr<std::FILE, DeleteWith<std::fclose>> file{
      name.path == "-" ? ::fdopen(::dup(STDIN_FILENO), "r") : std::fopen(name.path.c_str(), "re")};
  if (!file) {
    return Error::from_errno("cannot open", name.path)
        .with_hint("name a readable recording, or make one with `jvmbpf record`");
  }
  const ProfileMark mark = ProfileMark::of(profile);
  const auto read = read_input(file.get(), name.path, folded, memory_limit, profile);
  if (!read) return read.error().with_context("cannot read " + name.path);
  if (name.from.empty() && name.to.empty()) return {};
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
