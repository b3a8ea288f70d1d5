#include "userspace/tracker/mapped_files.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/clock.h"
#include "tests/support/temp_dir.h"
#include "userspace/resolver/table_store.h"

namespace jvmbpf::test {
namespace {

std::shared_ptr<MappedFile> open_as_mapped(MappedFiles& files, const std::string& path) {
  struct stat status {};
  EXPECT_EQ(::stat(path.c_str(), &status), 0);
  return files.open(static_cast<Pid>(::getpid()), 0, {.inode = status.st_ino, .path = path});
}

TEST(MappedFiles, KeepsAProgramOfTheRootMountForItsNextRun) {
  MappedFiles files;
  ASSERT_EQ(open_as_mapped(files, "/usr/bin/sleep")->kind, MappedFile::Kind::kElf);
  EXPECT_EQ(files.sweep(now() + 60 * kSecond).size(), 0U);
  EXPECT_EQ(files.sweep(now() + 130 * kSecond).size(), 1U);
}

TEST(MappedFiles, LetsGoOfADeletedFileSoon) {
  const TempDir directory;
  std::filesystem::copy_file("/usr/bin/sleep", directory / "sleep");
  MappedFiles files;
  ASSERT_EQ(open_as_mapped(files, directory / "sleep")->kind, MappedFile::Kind::kElf);
  std::filesystem::remove(directory / "sleep");
  EXPECT_EQ(files.sweep(now() + 6 * kSecond).size(), 1U);
}

TEST(MappedFiles, PaddingTakesNoRoomInTheUnwindTables) {
  const TempDir directory;
  std::filesystem::copy_file("/usr/bin/sleep", directory / "sleep");
  std::filesystem::resize_file(directory / "sleep", std::uint64_t{4} << 30);
  MappedFiles files;
  EXPECT_EQ(TableStore::chunks_of(*open_as_mapped(files, directory / "sleep")),
            TableStore::chunks_of(*open_as_mapped(files, "/usr/bin/sleep")));
}

TEST(MappedFiles, KeepsATableWhileItIsInUse) {
  MappedFiles files;
  const auto file = open_as_mapped(files, "/usr/bin/sleep");
  ASSERT_NE(file->use_table(), nullptr);
  files.sweep(now() + kSecond);
  EXPECT_TRUE(file->table.has_value());
  files.sweep(now() + 61 * kSecond);
  EXPECT_FALSE(file->table.has_value());
}

}  // namespace
}  // namespace jvmbpf::test
