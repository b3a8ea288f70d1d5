#include "userspace/formats/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <filesystem>

namespace jvmbpf {

HistoryFile HistoryFile::named_for(Nanos start, std::optional<Nanos> length) {
  const std::time_t seconds = start / kSecond;
  std::tm utc{};
  ::gmtime_r(&seconds, &utc);
  const std::string name = fmt::format(
      "jvmbpf-{:04}{:02}{:02}T{:02}{:02}{:02}.{:03}Z{}", utc.tm_year + 1900, utc.tm_mon + 1,
      utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, start % kSecond / kMillisecond,
      length ? fmt::format("-{}ms.data", *length / kMillisecond) : ".open");
  if (length) *length -= *length % kMillisecond;
  return {name, start - start % kMillisecond, length};
}

std::optional<HistoryFile> HistoryFile::parse(const std::string& name) {
  std::tm utc{};
  int milliseconds = 0;
  std::int64_t length = 0;
  const int fields = std::sscanf(name.c_str(), "jvmbpf-%4d%2d%2dT%2d%2d%2d.%3dZ-%10" SCNd64,
                                 &utc.tm_year, &utc.tm_mon, &utc.tm_mday, &utc.tm_hour, &utc.tm_min,
                                 &utc.tm_sec, &milliseconds, &length);
  if (fields < 7 || utc.tm_year < 1970 || utc.tm_year > 2200 || length < 0) return std::nullopt;
  utc.tm_year -= 1900;
  utc.tm_mon -= 1;
  HistoryFile file = named_for(::timegm(&utc) * kSecond + milliseconds * kMillisecond,
                               fields == 8 ? std::optional{length * kMillisecond} : std::nullopt);
  if (file.name != name) return std::nullopt;
  return file;
}

Result<std::vector<HistoryFile>> list_history(const std::string& directory) {
  namespace fs = std::filesystem;
  std::vector<HistoryFile> files;
  std::error_code error, gone;
  for (fs::directory_iterator entry{directory, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    if (entry->is_symlink(gone) || !entry->is_regular_file(gone)) continue;
    if (auto file = HistoryFile::parse(entry->path().filename())) files.push_back(std::move(*file));
  }
  if (error) return Error{"cannot list " + directory + ": " + error.message(), error.value()};
  // A file that is renamed meanwhile can be listed under both names. The finished one sorts first.
  std::ranges::sort(files, {}, &HistoryFile::name);
  const auto repeated = std::ranges::unique(files, {}, &HistoryFile::start);
  files.erase(repeated.begin(), repeated.end());
  return files;
}

}  // namespace jvmbpf
