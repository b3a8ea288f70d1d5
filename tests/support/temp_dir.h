#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace jvmbpf::test {

// A new directory that any user can read, removed with all that it holds.
class TempDir {
 public:
  explicit TempDir(const std::filesystem::path& parent);
  TempDir() : TempDir(std::filesystem::temp_directory_path()) {}
  TempDir(TempDir&& other) noexcept;
  TempDir& operator=(TempDir&&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const;
  // Makes the file and its folders, and returns its path.
  std::string write(std::string_view name, std::string_view bytes) const;

 private:
  std::string path_;
};

bool exists(const std::string& path);
void write_file(const std::string& path, std::string_view bytes);

}  // namespace jvmbpf::test
