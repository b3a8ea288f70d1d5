#pragma once

// The files under `--source`.

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace jvmbpf {

// What a frame says of its file.
struct SourceName {
  std::string file;                      // `Cart.java`, or a path where the program was built.
  std::optional<std::string> package{};  // Of a Java frame.

  auto operator<=>(const SourceName&) const = default;
};

struct SourceFile {
  std::string path;  // Within its folder or jar.
  std::string text;
};

// A recording's names are only ever compared with a listing, so none can lead anywhere else.
class SourceFiles {
 public:
  // Each is a folder, or a zip file such as a sources jar.
  static Result<SourceFiles> open(const std::vector<std::string>& places);

  [[nodiscard]] bool is_used() const { return place_count_ > 0; }
  // From the first place that has it. Nothing if that has several which differ.
  std::optional<SourceFile> find(const SourceName& name);
  // Why files that were asked for were passed over.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Entry {
    std::size_t place;
    std::string path;
    std::function<Result<std::string>()> read;
  };

  Result<void> add(const std::string& path, std::function<Result<std::string>()> read);
  Result<void> list_folder(const std::string& path);
  Result<void> list_archive(const std::string& path);
  void note(const std::string& text);

  std::size_t place_count_ = 0;
  std::size_t bytes_read_ = 0;
  std::multimap<std::string, Entry> by_file_name_;  // Equal ones in the order of their places.
  std::vector<std::string> notes_;
};

}  // namespace jvmbpf
