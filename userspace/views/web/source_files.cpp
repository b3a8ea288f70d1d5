#include "userspace/views/web/source_files.h"

#include <fmt/core.h>
#include <minizip/unzip.h>
#include <re2/re2.h>

#include <array>
#include <filesystem>
#include <memory>

#include "base/file.h"
#include "base/units.h"
#include "base/usage_error.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostSourceEntries = 500'000;
constexpr std::size_t kLargestSourceFile = 2 << 20;
constexpr std::size_t kMostSourceBytes = 256 << 20;

bool ends_with_path(const std::string& path, const std::string& end) {
  return path == end || path.ends_with('/' + end);
}

// Scala may give it in several clauses.
std::string declared_package(const std::string& text) {
  static const RE2 clause{
      R"((?m)^(?:\xEF\xBB\xBF)?[ \t]*package[ \t]+([\w.$\x80-\xFF]+)[ \t]*(?:[;\r\n]|//))",
      RE2::Latin1};
  re2::StringPiece rest{text};
  std::string package;
  for (std::string part; RE2::FindAndConsume(&rest, clause, &part);)
    package += (package.empty() ? "" : ".") + part;
  return package;
}

Result<std::string> read_zipped(unzFile archive, unz64_file_pos position) {
  if (unzGoToFilePos64(archive, &position) != UNZ_OK || unzOpenCurrentFile(archive) != UNZ_OK)
    return Error{"it is damaged"};
  std::string text;
  std::array<char, 1 << 14> buffer;
  int size = 0;
  while (text.size() <= kLargestSourceFile &&
         (size = unzReadCurrentFile(archive, buffer.data(), buffer.size())) > 0)
    text.append(buffer.data(), size);
  if (unzCloseCurrentFile(archive) != UNZ_OK || size < 0) return Error{"it is damaged"};
  if (size > 0) return Error{"it is larger than " + format_size(kLargestSourceFile)};
  return text;
}

}  // namespace

Result<SourceFiles> SourceFiles::open(const std::vector<std::string>& places) {
  SourceFiles files;
  for (const std::string& place : places) {
    std::error_code ignored;
    const Result<void> listed = std::filesystem::is_directory(place, ignored)
                                    ? files.list_folder(place)
                                    : files.list_archive(place);
    if (!listed) return usage_error("--source", listed.error());
    ++files.place_count_;
  }
  return files;
}

Result<void> SourceFiles::add(const std::string& path, std::function<Result<std::string>()> read) {
  // Or a recording could ask for a key that lies beside the source, and have it put in the page.
  static const RE2 source{
      R"(.*\.(java|kts?|scala|groovy|gradle|clj[cs]?|jsp|py|go|rs|rb|js|[ch](c|h|pp|xx)?|inl|tcc|[sS]))"};
  if (!RE2::FullMatch(path, source)) return {};
  if (by_file_name_.size() == kMostSourceEntries) {
    return Error{"there are more than " + counted(kMostSourceEntries, "source file")}.with_hint(
        "name a folder further down, such as src");
  }
  by_file_name_.emplace(base_name(path), Entry{place_count_, path, std::move(read)});
  return {};
}

Result<void> SourceFiles::list_folder(const std::string& path) {
  namespace fs = std::filesystem;
  TRY_VALUE(opened, open_directory(path));
  const auto root = std::make_shared<Fd>(std::move(opened));
  std::error_code error;
  for (fs::recursive_directory_iterator each{path, fs::directory_options::skip_permission_denied,
                                             error};
       !error && each != fs::end(each); each.increment(error)) {
    std::error_code ignored;
    if (each->path().filename().native().starts_with('.')) each.disable_recursion_pending();
    if (each->is_symlink(ignored) || !each->is_regular_file(ignored)) continue;
    const std::string within = each->path().lexically_relative(path);
    TRY(add(within, [root, within]() -> Result<std::string> {
      TRY_VALUE(file, open_in_root(*root, within));
      return read_all(file, kLargestSourceFile);
    }));
  }
  if (error) return Error{"cannot list " + path + ": " + error.message()};
  return {};
}

Result<void> SourceFiles::list_archive(const std::string& path) {
  TRY(open_regular(path));
  const Error unreadable = Error{path + " is neither a folder nor a whole zip file"}.with_hint(
      "give the folder that holds your source, or its sources jar");
  unzFile opened = unzOpen64(path.c_str());
  if (opened == nullptr) return unreadable;
  const std::shared_ptr<void> archive{opened, unzClose};
  int status = unzGoToFirstFile(opened);
  for (; status == UNZ_OK; status = unzGoToNextFile(opened)) {
    std::array<char, 4096> name{};
    unz64_file_pos position;
    if (unzGetCurrentFileInfo64(opened, nullptr, name.data(), name.size() - 1, nullptr, 0, nullptr,
                                0) != UNZ_OK ||
        unzGetFilePos64(opened, &position) != UNZ_OK)
      return unreadable;
    TRY(add(name.data(), [archive, position] { return read_zipped(archive.get(), position); }));
  }
  if (status != UNZ_END_OF_LIST_OF_FILE) return unreadable;
  return {};
}

void SourceFiles::note(const std::string& text) {
  constexpr std::size_t kMostNotes = 10;
  if (notes_.size() < kMostNotes) notes_.push_back("--source: " + text);
}

std::optional<SourceFile> SourceFiles::find(const SourceName& name) {
  std::optional<SourceFile> found;
  std::size_t place = 0;
  const auto [first, last] = by_file_name_.equal_range(std::string{base_name(name.file)});
  for (auto each = first; each != last && (!found || each->second.place == place); ++each) {
    const Entry& entry = each->second;
    if (!name.package && !ends_with_path(name.file, entry.path) &&
        !ends_with_path(entry.path, name.file))
      continue;
    if (bytes_read_ > kMostSourceBytes) {
      note(fmt::format("{} was not looked for, after {} of others", name.file,
                       format_size(kMostSourceBytes)));
      return std::nullopt;
    }
    Result<std::string> text = entry.read();
    bytes_read_ += text ? text->size() : kLargestSourceFile;
    if (!text) note(fmt::format("{} was not read: {}", entry.path, text.error().message()));
    if (!text || (name.package && *name.package != declared_package(*text))) continue;
    if (found && found->text != *text) {
      note(fmt::format("{} and {} differ, so neither is shown", found->path, entry.path));
      return std::nullopt;
    }
    found = {entry.path, std::move(*text)};
    place = entry.place;
  }
  return found;
}

}  // namespace jvmbpf
