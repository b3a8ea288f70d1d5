#include "tests/support/temp_dir.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "tests/support/must.h"

namespace jvmbpf::test {

TempDir::TempDir(const std::filesystem::path& parent) : path_(parent / "jvmbpf-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot create", path_);
  ::chmod(path_.c_str(), 0755);
}

TempDir::TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}

TempDir::~TempDir() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::operator/(std::string_view name) const { return (path_ + '/').append(name); }

std::string TempDir::write(std::string_view name, std::string_view bytes) const {
  std::string file = *this / name;
  std::filesystem::create_directories(std::filesystem::path{file}.parent_path());
  write_file(file, bytes);
  return file;
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

void write_file(const std::string& path, std::string_view bytes) {
  const Fd fd{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)};
  if (!fd) throw_errno("cannot write", path);
  must(write_all(fd.get(), bytes));
}

}  // namespace jvmbpf::test
