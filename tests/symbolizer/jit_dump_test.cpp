#include "symbolizer/jit/jit_dump.h"

#include <gtest/gtest.h>

#include "base/file.h"
#include "tests/support/made_jit_dump.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

class JitDumpNames : public testing::Test {
 protected:
  // Of a file that has grown to `bytes`.
  std::string at(const std::string& bytes, std::uint64_t address, Nanos time = 1000) {
    write_file(path_, bytes);
    dump_.refresh();
    const auto frame = dump_.frame_at(VirtAddr{address}, time);
    return frame ? std::string{frames_[*frame].name} : "none";
  }

  TempDir directory_;
  std::string path_ = directory_.write("jit-7.dump", "");
  FrameTable frames_;
  JitDump dump_{must(open_read_only(path_)), frames_};
};

TEST_F(JitDumpNames, CoverTheirRangesAndMoveWithThem) {
  const std::string bytes = jit_dump_header() + jit_dump_record(2, 1, "lines") +
                            jit_dump_load(1, 0x1000, 100'000, "JS:*total cart.js:3") +
                            jit_dump_move(2, 0x1000, 0x90000, 0x10);
  EXPECT_EQ(at(bytes, 0xfff), "none");
  EXPECT_EQ(at(bytes, 0x1000 + 99'999), "JS:*total cart.js:3");
  EXPECT_EQ(at(bytes, 0x1000 + 100'000), "none");
  EXPECT_EQ(at(bytes, 0x9000f), "JS:*total cart.js:3");
}

TEST_F(JitDumpNames, WaitForTheRestOfARecord) {
  const std::string bytes = jit_dump_header() + jit_dump_load(1, 0x1000, 16, "whole");
  for (std::size_t size = 0; size < bytes.size(); ++size)
    ASSERT_EQ(at(bytes.substr(0, size), 0x1000), "none") << size;
  EXPECT_EQ(at(bytes, 0x1000), "whole");
}

TEST_F(JitDumpNames, AreNotThoseOfCodeThatCameLater) {
  const std::string bytes = jit_dump_header() + jit_dump_load(100, 0x1000, 16, "first") +
                            jit_dump_load(200, 0x1008, 16, "second");
  EXPECT_EQ(at(bytes, 0x1008, 250), "second");
  EXPECT_EQ(at(bytes, 0x1008, 150), "none");
  EXPECT_EQ(at(bytes, 0x1000, 250), "none");
}

}  // namespace
}  // namespace jvmbpf::test
