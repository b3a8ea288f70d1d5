#include "symbolizer/jit/jit_dump.h"

#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/unwind/host_walker.h"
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
  JitDump dump_{must(open_read_only(path_)), nullptr, frames_};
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

TEST_F(JitDumpNames, AreNotThoseOfCodeThatHasGone) {
  std::string code(64, '\x90');
  write_file(path_, jit_dump_header() + jit_dump_load(1, 0x1000, code.size(), "first"));
  JitDump dump{must(open_read_only(path_)),
               std::make_unique<StackCopy>(VirtAddr{0x1000}, std::as_bytes(std::span{code})),
               frames_};
  std::fill_n(code.begin(), 8, 'p');
  EXPECT_TRUE(dump.frame_at(VirtAddr{0x1000}, now()));
  std::fill_n(code.begin(), 40, 'o');
  EXPECT_FALSE(dump.frame_at(VirtAddr{0x1000}, now() + 1));
}

}  // namespace
}  // namespace jvmbpf::test
