#include "symbolizer/jit/perf_map.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

class PerfMapNames : public testing::Test {
 protected:
  Result<PerfMap> open() {
    return PerfMap::open(must(open_directory(root_.path())), Pid{7}, ::geteuid(), frames_);
  }
  PerfMap open(std::string_view text) {
    write_file(path_, text);
    return must(open());
  }
  void append(std::string_view text) const {
    must(write_all(Fd{::open(path_.c_str(), O_WRONLY | O_APPEND)}.get(), text));
  }
  std::string at(PerfMap& map, std::uint64_t address) {
    map.refresh();
    const auto frame = map.frame_at(VirtAddr{address});
    return frame ? std::string{frames_[*frame].name} : "none";
  }

  TempDir root_;
  std::string path_ = root_.write("tmp/perf-7.map", "");
  FrameTable frames_;
};

TEST_F(PerfMapNames, CoverTheirRangesOnly) {
  PerfMap map = open("1000 10 JS:~total cart.js:3\n0x0000000000002000 0x00000020 int A.b()\n");
  EXPECT_EQ(at(map, 0xfff), "none");
  EXPECT_EQ(at(map, 0x100f), "JS:~total cart.js:3");
  EXPECT_EQ(at(map, 0x1010), "none");
  EXPECT_EQ(at(map, 0x2000), "int A.b()");
}

TEST_F(PerfMapNames, AreTheSameHoweverTheFileWasSaved) {
  write_file(path_,
             "\xef\xbb\xbf"
             "1000 10 first\r\n\r\n  2000\t10\tsecond \r\n3000 10 last");
  output_of({"touch", "-d", "1 minute ago", path_});
  PerfMap map = must(open());
  EXPECT_EQ(at(map, 0x1000) + at(map, 0x2000) + at(map, 0x3000), "firstsecondlast");
}

TEST_F(PerfMapNames, SurviveBadAndEndlessLines) {
  PerfMap map = open("junk\n1000\n1000 10\n1000 0 empty\n1000 ffffffffffffffff wraps\n3000 10 " +
                     std::string(200'000, 'x') + "\n2000 10 good\n");
  EXPECT_EQ(at(map, 0x1000), "none");
  EXPECT_EQ(at(map, 0x2000), "good");
  EXPECT_EQ(at(map, 0x3000), std::string(2040, 'x'));
}

TEST_F(PerfMapNames, WaitForTheRestOfAHalfWrittenLine) {
  const std::string half = "2000 10 sec";
  PerfMap map = open(std::string(4096 - half.size(), '\n') + half);
  output_of({"touch", "-d", "1 minute ago", path_});
  EXPECT_EQ(at(map, 0x2000), "none");
  append("ond\n");
  EXPECT_EQ(at(map, 0x2000), "second");
}

TEST_F(PerfMapNames, GoToTheLatestCodeAtAnAddress) {
  PerfMap map = open("1000 100 old\n");
  EXPECT_EQ(at(map, 0x1080), "old");
  append("1070 20 new\n");
  wait_until(
      [&] { return frames_[map.frame_at(VirtAddr{0x1080}).value_or(FrameId{})].name == "new"; },
      "the new name");
  EXPECT_EQ(at(map, 0x1000), "none");
}

TEST_F(PerfMapNames, FollowARewrittenFile) {
  PerfMap map = open("1000 10 one\n2000 10 two\n");
  EXPECT_EQ(at(map, 0x1000), "one");
  write_file(path_, "1000 10 longer than before\n3000 10 three\n");
  EXPECT_EQ(at(map, 0x1000) + " " + at(map, 0x2000), "longer than before none");
  write_file(path_, "1000 10 short\n");
  EXPECT_EQ(at(map, 0x1000) + " " + at(map, 0x3000), "short none");
}

TEST_F(PerfMapNames, ComeFromTheEndOfAHugeFile) {
  ASSERT_EQ(::truncate(path_.c_str(), off_t{1} << 40), 0);
  append("\n1000 10 last\n");
  PerfMap map = must(open());
  EXPECT_EQ(at(map, 0x1000), "last");
}

TEST_F(PerfMapNames, AreNotReadThroughALinkOrAFifo) {
  const std::string secret = root_.write("secret", "1000 10 secret\n");
  ::unlink(path_.c_str());
  EXPECT_EQ(open().error().code(), ENOENT);
  for (const Command& make :
       {Command{"ln", "-s", "../secret"}, Command{"ln", secret}, Command{"mkfifo"}}) {
    output_of(make + Command{path_});
    EXPECT_EQ(open().error().message(), "/tmp/perf-7.map is a link or a special file");
    ::unlink(path_.c_str());
  }
}

TEST_F(PerfMapNames, AreNotTakenFromAnotherUser) {
  REQUIRE_ROOT();
  ASSERT_EQ(::chown(path_.c_str(), 4321, 4321), 0);
  EXPECT_EQ(open().error().code(), EPERM);
}

TEST_F(PerfMapNames, AreFoundInsideAContainerUnlessStale) {
  REQUIRE_ROOT();
  const Child container =
      start_ready({"unshare", "--pid", "--mount", "--fork", "--kill-child", "sh", "-c",
                   "mount -t tmpfs none /tmp && echo ready && read line"});
  const std::string children = "task/" + container.pid_text() + "/children";
  const auto pid =
      static_cast<Pid>(std::stoi(must(read_file(proc_path(container.pid(), children)))));
  const std::string file = proc_path(pid, "root/tmp/perf-1.map");
  write_file(file, "1000 10 inside\n");
  PerfMap map = must(PerfMap::open(pid, frames_));
  EXPECT_EQ(at(map, 0x1000), "inside");

  ::unlink(file.c_str());
  write_file(file, "1000 10 replaced\n");
  EXPECT_EQ(at(map, 0x1000), "replaced");

  output_of({"touch", "-d", "1 hour ago", file});
  EXPECT_EQ(PerfMap::open(pid, frames_).error().code(), ENOENT);
}

}  // namespace
}  // namespace jvmbpf::test
