#include "base/output_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <barrier>
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

std::ptrdiff_t files_in(const TempDir& folder) {
  return std::distance(std::filesystem::directory_iterator{folder.path()}, {});
}

TEST(OutputFile, LeavesNoTraceWithoutACommit) {
  const TempDir folder;
  const std::string path = folder.write("out", "old");
  {
    OutputFile file = must(OutputFile::create(path));
    must(file.write("new"));
    EXPECT_EQ(files_in(folder), 1);  // So a kill leaves none either.
  }
  EXPECT_EQ(must(read_file(path)), "old");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(OutputFile, KeepsTheOldFileAndGoesOnWriting) {
  const TempDir folder;
  const std::string path = folder.write("out", "old");
  OutputFile file = must(OutputFile::create(path));
  must(file.write("one "));
  must(file.commit_keeping_old());
  must(file.write("two"));
  EXPECT_EQ(must(read_file(path)), "one two");
  EXPECT_EQ(must(read_file(path + ".old")), "old");
  EXPECT_EQ(files_in(folder), 2);
}

TEST(OutputFile, AClaimedNameIsRefusedBeforeAndAfterItsCommit) {
  const TempDir folder;
  const std::string path = folder / "out";
  {
    OutputFile first = must(OutputFile::claim(path));
    EXPECT_EQ(OutputFile::claim(folder / "./out").error().code(), EBUSY);
    EXPECT_TRUE(OutputFile::claim(folder / "other"));
    EXPECT_EQ(files_in(folder), 0);
    must(first.write("first"));
    must(first.commit_keeping_old());
    EXPECT_THAT(OutputFile::claim(path).error().text(), HasSubstr("another jvmbpf is writing"));
    EXPECT_EQ(must(OutputFile::create(path)).commit().error().code(), EBUSY);
  }
  must(must(OutputFile::claim(path)).commit_keeping_old());
  EXPECT_EQ(must(read_file(path + ".old")), "first");
}

TEST(OutputFile, TheOldFileIsNotReplacedWhileItIsWritten) {
  const TempDir folder;
  OutputFile second = must(OutputFile::claim(folder.write("out", "finished")));
  OutputFile first = must(OutputFile::claim(folder / "out.old"));
  must(first.write("running"));
  must(first.commit());
  EXPECT_EQ(second.commit_keeping_old().error().code(), EBUSY);
  EXPECT_EQ(must(read_file(folder / "out.old")), "running");
  EXPECT_EQ(must(read_file(folder / "out")), "finished");
}

TEST(OutputFile, OfClaimsAtOneMomentExactlyOneWins) {
  constexpr int kRivals = 6;
  const TempDir folder;
  std::barrier together{kRivals};
  std::atomic<int> winners = 0;
  std::vector<std::jthread> rivals(kRivals);
  for (std::jthread& rival : rivals) {
    rival = std::jthread{[&] {
      together.arrive_and_wait();
      const auto file = OutputFile::claim(folder / "out");
      if (file) ++winners;
      together.arrive_and_wait();
    }};
  }
  rivals.clear();
  EXPECT_EQ(winners, 1);
}

TEST(OutputFile, ReplacesALinkAndSparesItsTarget) {
  const TempDir folder;
  const std::string target = folder.write("precious", "old");
  std::filesystem::create_symlink(target, folder / "out");
  must(must(OutputFile::create(folder / "out")).commit());
  EXPECT_EQ(must(read_file(target)), "old");
  EXPECT_EQ(must(read_file(folder / "out")), "");
}

TEST(OutputFile, ReplacesAnotherUsersFifoOrLinkToADevice) {
  REQUIRE_ROOT();
  const TempDir folder;
  std::filesystem::create_symlink("/dev/null", folder / "own");
  std::filesystem::create_symlink("/dev/null", folder / "link");
  ASSERT_EQ(::mkfifo((folder / "fifo").c_str(), 0666), 0);
  ASSERT_EQ(::mknod((folder / "socket").c_str(), S_IFSOCK | 0666, 0), 0);
  ASSERT_EQ(::mkdir((folder / "folder").c_str(), 0777), 0);
  ASSERT_EQ(::chown((folder / "folder").c_str(), 4321, 4321), 0);
  EXPECT_EQ(OutputFile::create(folder / "folder").error().code(), EISDIR);
  for (const char* name : {"link", "fifo", "socket"}) {
    ASSERT_EQ(::lchown((folder / name).c_str(), 4321, 4321), 0);
    must(must(OutputFile::create(folder / name)).commit());
    EXPECT_TRUE(is_regular_file(std::filesystem::symlink_status(folder / name))) << name;
  }
  must(must(OutputFile::create(folder / "own")).commit());
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "own"));
}

TEST(OutputFile, BelongsToWhoRanSudo) {
  REQUIRE_ROOT();
  const TempDir folder;
  ::setenv("SUDO_UID", "1234", 1);
  ::setenv("SUDO_GID", "5678", 1);
  OutputFile file = must(OutputFile::create(folder / "out", 0600));
  ::unsetenv("SUDO_UID");
  ::unsetenv("SUDO_GID");
  must(file.commit());
  struct stat status {};
  ASSERT_EQ(::stat((folder / "out").c_str(), &status), 0);
  EXPECT_EQ(std::tuple(status.st_uid, status.st_gid, status.st_mode & 0777),
            std::tuple(1234U, 5678U, 0600U));
}

TEST(OutputFile, ErrorsNameTheFileAndTheNextStep) {
  const TempDir folder;
  EXPECT_THAT(OutputFile::create(folder / "no/out").error().text(), HasSubstr("no/out: No such"));
  EXPECT_THAT(OutputFile::create(folder.path()).error().text(), HasSubstr("Is a directory"));
  EXPECT_THAT(must(OutputFile::create("/dev/full")).write("x").error().text(),
              HasSubstr("free some space"));
}

}  // namespace
}  // namespace jvmbpf::test
