#include "symbolizer/elf/debuginfod_client.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <optional>

#include "base/curl.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

std::string environment_value(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::optional<std::string> limit_in(const char* name, const char* otherwise = "") {
  std::int64_t limit = 0;
  if (!absl::SimpleAtoi(environment_value(name, otherwise), &limit) || limit <= 0) return {};
  return std::to_string(limit);
}

std::string cache_folder() {
  std::string cache = environment_value("DEBUGINFOD_CACHE_PATH");
  if (!cache.empty()) return cache;
  const std::string caches = environment_value("XDG_CACHE_HOME");
  return (caches.empty() ? environment_value("HOME") + "/.cache" : caches) + "/debuginfod_client";
}

std::string cached_path(const std::string& build_id) {
  return cache_folder() + "/" + build_id + "/debuginfo";
}

std::time_t cache_setting(const char* name, std::time_t otherwise) {
  const auto text = read_file(cache_folder() + "/" + name);
  std::time_t seconds = 0;
  return text && absl::SimpleAtoi(*text, &seconds) ? seconds : otherwise;
}

// An empty file says that no server had it.
bool was_missed_lately(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && status.st_size == 0 &&
         std::time(nullptr) - status.st_mtime < cache_setting("cache_miss_s", 600);
}

// False if the server doesn't have it.
Result<bool> download(const std::string& url, const Fd& file,
                      const std::function<bool()>& give_up) {
  Curl curl{url};
  curl.set("location").set("compressed").set("proto", "=http,https,file");
  if (const auto timeout = limit_in("DEBUGINFOD_TIMEOUT", "90")) {
    curl.set("speed-time", *timeout).set("speed-limit", "1024").set("connect-timeout", *timeout);
  }
  if (const auto seconds = limit_in("DEBUGINFOD_MAXTIME")) curl.set("max-time", *seconds);
  if (const auto bytes = limit_in("DEBUGINFOD_MAXSIZE")) curl.set("max-filesize", *bytes);
  if (const auto headers = read_file(environment_value("DEBUGINFOD_HEADERS_FILE"))) {
    for (const absl::string_view line :
         absl::StrSplit(*headers, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
      curl.set("header", std::string{line});
    }
  }
  TRY_VALUE(head, curl.run([&](std::string_view piece) { return write_all(file.get(), piece); },
                           give_up));
  const std::string status = head.starts_with("HTTP/") ? head.substr(head.find(' ') + 1, 3) : "200";
  if (status == "200" || status == "404") return status == "200";
  return Error{"HTTP " + status};
}

}  // namespace

bool has_debuginfod_servers() { return !environment_value("DEBUGINFOD_URLS").empty(); }

Result<Fd> open_cached_debug_file(const std::string& build_id) {
  TRY_VALUE(file, open_regular(cached_path(build_id)));
  const std::array<timespec, 2> used{{{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}}};
  ::futimens(file.get(), used.data());
  return std::move(file);
}

Result<Fd> fetch_debug_file(const std::string& build_id, const std::function<bool()>& give_up) {
  const std::string path = cached_path(build_id);
  const std::string folder = std::filesystem::path{path}.parent_path();
  if (was_missed_lately(path)) return Error{"no server had it"};
  if (auto cached = open_cached_debug_file(build_id);
      cached && ::lseek(cached->get(), 0, SEEK_END) > 0) {
    return cached;
  }
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  std::string unfinished = path + ".XXXXXX";
  Fd file{::mkostemp(unfinished.data(), O_CLOEXEC)};
  if (!file) return Error::from_errno("cannot write in", folder);

  bool is_found = false, is_missed_by_all = true;
  const std::string servers = environment_value("DEBUGINFOD_URLS");
  for (const absl::string_view server : absl::StrSplit(servers, ' ', absl::SkipEmpty())) {
    if (absl::StartsWith(server, "ima:")) continue;  // A policy for signatures, not a server.
    const std::string root{absl::StripSuffix(server, "/")};
    const auto got =
        download(fmt::format("{}/buildid/{}/debuginfo", root, build_id), file, give_up);
    is_found = got && *got;
    if (is_found) break;
    is_missed_by_all &= static_cast<bool>(got);
    if (::ftruncate(file.get(), 0) != 0 || ::lseek(file.get(), 0, SEEK_SET) != 0) break;
  }
  if (!(is_found || is_missed_by_all) || ::rename(unfinished.c_str(), path.c_str()) != 0) {
    ::unlink(unfinished.c_str());
  }
  if (!is_found) return Error{"no server has it"};
  return file;
}

void clean_debuginfod_cache() {
  const std::time_t oldest = std::time(nullptr) - cache_setting("max_unused_age_s", 604'800);
  namespace fs = std::filesystem;
  std::error_code error, ignored;
  for (fs::directory_iterator folder{cache_folder(), error}, end; folder != end;
       folder.increment(error)) {
    if (folder->is_symlink(ignored)) continue;
    for (fs::directory_iterator file{folder->path(), ignored}; file != end;
         file.increment(ignored)) {
      // Unfinished downloads too.
      struct stat status {};
      if (file->path().stem() == "debuginfo" && ::lstat(file->path().c_str(), &status) == 0 &&
          status.st_atime < oldest && ::unlink(file->path().c_str()) == 0) {
        ::rmdir(folder->path().c_str());
      }
    }
  }
}

}  // namespace jvmbpf
